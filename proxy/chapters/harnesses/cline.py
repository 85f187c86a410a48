"""Cline, and its fork Roo Code."""

from chapters.harnesses.base import REPLY_LIMIT, TIMEOUT_MS, WINDOW, Harness, Setup, Target, json_file, tag

_PROVIDER = "openai-compatible"


def _setup(target: Target) -> Setup:
    settings = {
        "provider": _PROVIDER,
        "baseUrl": target.v1,
        "apiKey": target.key,
        "model": target.model,
        "contextWindow": WINDOW,
        "maxTokens": REPLY_LIMIT,
        "timeout": TIMEOUT_MS,
    }
    entry = {"settings": settings, "updatedAt": "2027-01-01T00:00:00.000Z", "tokenSource": "manual"}
    providers = {"version": 1, "lastUsedProvider": _PROVIDER, "providers": {_PROVIDER: entry}}
    return Setup(
        command=("cline", "--compaction", "off"),
        files={"cline.json": json_file(providers)},
        # Left alone, Cline hands the work to a shared background process, which has its own settings.
        environment={"CLINE_PROVIDER_SETTINGS_PATH": target.path("cline.json"), "CLINE_SESSION_BACKEND_MODE": "local"},
    )


HARNESS = Harness(
    name="cline",
    setup=_setup,
    blocks=(tag("environment_details"),),
    status_blocks=(tag("environment_details"),),
    notices=("[ERROR] You did not use a tool in your previous response",),
    framed_tools=("execute_command", "write_to_file", "replace_in_file", "apply_diff"),
    output_patterns=(r"\[\w+( for [^\n]{1,300})?\] Result:",),
)
