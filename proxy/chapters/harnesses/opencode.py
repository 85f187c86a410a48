"""The opencode coding agent."""

import json

from chapters.harnesses.base import REPLY_LIMIT, WINDOW, Harness, Setup, Target, tag


def _setup(target: Target) -> Setup:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {
            "baseURL": target.v1,
            "apiKey": target.key,
            "timeout": False,
            "headerTimeout": False,
            "chunkTimeout": False,
        },
        "models": {target.model: {"limit": {"context": WINDOW, "output": REPLY_LIMIT}}},
    }
    config = {"provider": {"chapters": provider}, "model": f"chapters/{target.model}", "compaction": {"prune": False}}
    # This is merged over the user's files and the project's. A file in OPENCODE_CONFIG would lose to the latter.
    return Setup(command=("opencode",), environment={"OPENCODE_CONFIG_CONTENT": json.dumps(config, ensure_ascii=False)})


HARNESS = Harness(
    name="opencode",
    setup=_setup,
    hides_variables=("OPENCODE_CONFIG_CONTENT",),
    blocks=(tag("system-reminder"),),
    instruction_marks=("AGENTS.md", "Instructions from:"),
    # Chat Completions has no place for an image in a result.
    output_patterns=("Attached media from tool result:",),
    cleared_results=("[Old tool result content cleared]",),
    summary_requests=(
        "You are a context summarization agent. You are given",
        "Create a new anchored summary from the conversation",
    ),
    summary_frames=("What did we do so far?",),
)
