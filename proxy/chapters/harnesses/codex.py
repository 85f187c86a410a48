"""OpenAI's Codex CLI."""

from chapters.harnesses.base import PLACEHOLDER_KEY, TIMEOUT_MS, WINDOW, Harness, Setup, quoted, tag


def _setup(root: str, model: str) -> Setup:
    config = f"""\
model = {quoted(model)}
model_provider = "chapters"
model_context_window = {WINDOW}
model_auto_compact_token_limit = {WINDOW}

[model_providers.chapters]
name = "chapters"
base_url = {quoted(f"{root}/v1")}
wire_api = "responses"
env_key = "CODEX_CHAPTERS_KEY"
stream_idle_timeout_ms = {TIMEOUT_MS}
"""
    return Setup(
        command="codex", files={".codex/config.toml": config}, environment={"CODEX_CHAPTERS_KEY": PLACEHOLDER_KEY}
    )


HARNESS = Harness(
    name="codex",
    setup=_setup,
    blocks=(tag("environment_context"), tag("user_instructions"), ("# AGENTS.md instructions", "</INSTRUCTIONS>")),
    instruction_marks=("AGENTS.md", "<user_instructions>", "<INSTRUCTIONS>", "<environment_context>"),
    notices=("<turn_aborted>",),
    summary_requests=("You are performing a CONTEXT CHECKPOINT COMPACTION",),
    summary_frames=("Another language model started to solve this problem and produced a summary",),
)
