"""Cline, and its fork Roo Code."""

from chapters.harnesses.base import PLACEHOLDER_KEY, REPLY_LIMIT, TIMEOUT_MS, WINDOW, Harness, Setup, json_file, tag

_PROVIDER = "openai-compatible"


def _setup(root: str, model: str) -> Setup:
    settings = {
        "provider": _PROVIDER,
        "baseUrl": f"{root}/v1",
        "apiKey": PLACEHOLDER_KEY,
        "model": model,
        "contextWindow": WINDOW,
        "maxTokens": REPLY_LIMIT,
        "timeout": TIMEOUT_MS,
    }
    entry = {"settings": settings, "updatedAt": "2027-01-01T00:00:00.000Z", "tokenSource": "manual"}
    providers = {"version": 1, "lastUsedProvider": _PROVIDER, "providers": {_PROVIDER: entry}}
    return Setup(command="cline --compaction off", files={".cline/data/settings/providers.json": json_file(providers)})


HARNESS = Harness(
    name="cline",
    setup=_setup,
    blocks=(tag("environment_details"),),
    status_blocks=(tag("environment_details"),),
    notices=("[ERROR] You did not use a tool in your previous response",),
    output_patterns=(r"\[\w+( for [^\n]{1,300})?\] Result:",),
)
