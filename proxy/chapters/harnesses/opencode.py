"""The opencode coding agent."""

from chapters.harnesses.base import PLACEHOLDER_KEY, REPLY_LIMIT, WINDOW, Harness, Setup, json_file, tag


def _setup(root: str, model: str) -> Setup:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {
            "baseURL": f"{root}/v1",
            "apiKey": PLACEHOLDER_KEY,
            "timeout": False,
            "headerTimeout": False,
            "chunkTimeout": False,
        },
        "models": {model: {"limit": {"context": WINDOW, "output": REPLY_LIMIT}}},
    }
    config = {
        "provider": {"chapters": provider},
        "model": f"chapters/{model}",
        "compaction": {"auto": False, "prune": False},
    }
    return Setup(command="opencode", files={".config/opencode/opencode.json": json_file(config)})


HARNESS = Harness(
    name="opencode",
    setup=_setup,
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
