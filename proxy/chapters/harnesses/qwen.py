"""Qwen Code."""

from chapters.harnesses.base import PLACEHOLDER_KEY, TIMEOUT_MS, WINDOW, Harness, Setup, json_file, tag


def _setup(root: str, model: str) -> Setup:
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"generationConfig": {"contextWindowSize": WINDOW, "timeout": TIMEOUT_MS}},
        "context": {"clearContextOnIdle": {"toolResultsTotalCharsThreshold": -1, "toolResultsThresholdMinutes": -1}},
    }
    return Setup(
        command="qwen",
        files={".qwen/settings.json": json_file(settings)},
        environment={
            "OPENAI_BASE_URL": f"{root}/v1",
            "OPENAI_API_KEY": PLACEHOLDER_KEY,
            "OPENAI_MODEL": model,
            "QWEN_STREAM_IDLE_TIMEOUT_MS": "0",
            "QWEN_STREAM_MAX_LIFETIME_MS": "0",
        },
    )


HARNESS = Harness(
    name="qwen",
    aliases=("qwen-code",),
    setup=_setup,
    blocks=(tag("system-reminder"),),
    instruction_marks=("QWEN.md",),
    # Qwen's chat templates wrap a result in this, and so do clients that imitate them.
    output_patterns=("<tool_response>",),
    cleared_results=("[Old tool result content cleared]", "[Old inline media cleared:"),
    unchanged_patterns=(r"\[File [^\n]{1,500} unchanged since last read",),
    summary_requests=("You are the component that summarizes a conversation",),
    summary_frames=("Resume the prior task using the summary above",),
)
