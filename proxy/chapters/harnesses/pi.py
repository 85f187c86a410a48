"""The pi coding agent."""

import shlex

from chapters.harnesses.base import PLACEHOLDER_KEY, REPLY_LIMIT, WINDOW, Harness, Setup, json_file


def _setup(root: str, model: str) -> Setup:
    provider = {
        "baseUrl": f"{root}/v1",
        "api": "openai-completions",
        "apiKey": PLACEHOLDER_KEY,
        "models": [{"id": model, "contextWindow": WINDOW, "maxTokens": REPLY_LIMIT}],
    }
    return Setup(
        command=shlex.join(["pi", "--provider", "chapters", "--model", model]),
        files={
            ".pi/agent/models.json": json_file({"providers": {"chapters": provider}}),
            ".pi/agent/settings.json": json_file({"compaction": {"enabled": False}, "httpIdleTimeoutMs": 0}),
        },
    )


HARNESS = Harness(
    name="pi",
    setup=_setup,
    instruction_marks=("AGENTS.md",),
    # Chat Completions has no place for an image in a result.
    output_patterns=(r"Attached image\(s\) from tool result:",),
    summary_requests=("You are a context summarization assistant. Your task is to read a conversation",),
    summary_frames=("The conversation history before this point was compacted into the following summary",),
)
