"""Qwen Code."""

from chapters.harnesses.base import KEY_VARIABLE, TIMEOUT_MS, WINDOW, Harness, Setup, Target, json_file, tag

_SYSTEM_FOLDERS = ("/etc/qwen-code", "/Library/Application Support/QwenCode", "C:/ProgramData/qwen-code")


def _setup(target: Target) -> Setup:
    # A provider of the user's that has this model would beat any flag, and only the system's settings beat theirs.
    limits = {"contextWindowSize": WINDOW, "timeout": TIMEOUT_MS}
    model = {"id": target.model, "baseUrl": target.v1, "envKey": KEY_VARIABLE, "generationConfig": limits}
    settings = {
        "modelProviders": {"openai": [model]},
        "context": {"clearContextOnIdle": {"toolResultsTotalCharsThreshold": -1, "toolResultsThresholdMinutes": -1}},
    }
    return Setup(
        command=("qwen", "--auth-type", "openai", "--model", target.model),
        files={"qwen.json": json_file(settings)},
        environment={
            "QWEN_CODE_SYSTEM_SETTINGS_PATH": target.path("qwen.json"),
            KEY_VARIABLE: target.key,
            "QWEN_STREAM_IDLE_TIMEOUT_MS": "0",
            "QWEN_STREAM_MAX_LIFETIME_MS": "0",
        },
    )


HARNESS = Harness(
    name="qwen",
    aliases=("qwen-code",),
    setup=_setup,
    hides_files=tuple(
        f"{folder}/{name}.json" for folder in _SYSTEM_FOLDERS for name in ("settings", "system-defaults")
    ),
    hides_variables=("QWEN_CODE_SYSTEM_SETTINGS_PATH",),
    blocks=(tag("system-reminder"),),
    instruction_marks=("QWEN.md",),
    # Qwen's chat templates wrap a result in this, and so do clients that imitate them.
    output_patterns=("<tool_response>",),
    cleared_results=("[Old tool result content cleared]", "[Old inline media cleared:"),
    unchanged_patterns=(r"\[File [^\n]{1,500} unchanged since last read",),
    summary_requests=("You are the component that summarizes a conversation",),
    summary_frames=("Resume the prior task using the summary above",),
)
