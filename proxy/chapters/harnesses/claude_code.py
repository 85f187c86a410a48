"""Claude Code."""

from chapters.harnesses.base import TIMEOUT_MS, WINDOW, Harness, Setup, Target, json_file, tag

_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY")


def _setup(target: Target) -> Setup:
    environment = {
        "ANTHROPIC_BASE_URL": target.root,
        "ANTHROPIC_AUTH_TOKEN": target.key,
        # The user's own key is not for the model server, and their cloud would be called in place of the proxy.
        "ANTHROPIC_API_KEY": "",
        **{f"CLAUDE_CODE_USE_{cloud}": "" for cloud in _CLOUDS},
        "ANTHROPIC_MODEL": target.model,
        # Subagents and side requests ask for a model by tier.
        **{f"ANTHROPIC_DEFAULT_{tier}_MODEL": target.model for tier in ("OPUS", "SONNET", "HAIKU")},
        "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
        # Many chat templates refuse, or silently drop, a system message that follows a user's.
        "CLAUDE_CODE_MODEL_CAPABILITIES": "-mid_conv_system",
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(WINDOW),
        "DISABLE_AUTO_COMPACT": "1",
        "API_TIMEOUT_MS": str(TIMEOUT_MS),
        "API_FORCE_IDLE_TIMEOUT": "0",
        "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS": str(TIMEOUT_MS),
        "CLAUDE_STREAM_IDLE_TIMEOUT_MS": str(TIMEOUT_MS),
    }
    # Given twice: `env` in the user's settings beats the real environment, and their own --settings replaces this one.
    return Setup(
        command=("claude", "--settings", target.path("claude.json")),
        files={"claude.json": json_file({"env": environment, "apiKeyHelper": ""})},
        environment=environment,
    )


HARNESS = Harness(
    name="claude",
    aliases=("claude-code",),
    setup=_setup,
    blocks=(tag("system-reminder"),),
    instruction_marks=("CLAUDE.md",),
    notices=(
        "<task-notification>",
        "<local-command-",
        "<command-name>",
        "<command-message>",
        "<command-args>",
        "[Request interrupted by user",
        "Base directory for this skill:",
    ),
    relayed_patterns=(
        r"\AThe user doesn't want to proceed with this tool use\..{0,300}?the user said:\s(.+)",
        r"\A<system-reminder>\s*The user sent a new message while you were working:\s(.+)</system-reminder>",
    ),
    cleared_results=("[Old tool result content cleared]",),
    unchanged_patterns=(r"File unchanged since last read\.", "Wasted call — file unchanged"),
    summary_requests=(
        "Your task is to create a detailed summary of the conversation so far, paying",
        "Your task is to create a detailed summary of this conversation. This summary will be placed",
    ),
    summary_frames=("This session is being continued from a previous conversation",),
)
