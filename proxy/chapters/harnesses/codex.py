"""OpenAI's Codex CLI."""

from collections.abc import Sequence
from itertools import takewhile

from chapters.harnesses.base import KEY_VARIABLE, TIMEOUT_MS, WINDOW, Harness, Setup, Target, quoted, tag


def _setup(target: Target) -> Setup:
    overrides = {
        "model": quoted(target.model),
        "model_provider": quoted("chapters"),
        "model_context_window": WINDOW,
        "model_auto_compact_token_limit": WINDOW,
        "model_providers.chapters.name": quoted("chapters"),
        "model_providers.chapters.base_url": quoted(target.v1),
        "model_providers.chapters.wire_api": quoted("responses"),
        "model_providers.chapters.env_key": quoted(KEY_VARIABLE),
        "model_providers.chapters.stream_idle_timeout_ms": TIMEOUT_MS,
    }
    return Setup(
        command=("codex", *(f"--config={name}={value}" for name, value in overrides.items())),
        environment={KEY_VARIABLE: target.key},
    )


def _options_at(arguments: Sequence[str]) -> int:
    """Beside the user's last override, since in some releases one after a subcommand drops all that came before."""
    options = takewhile(lambda word: word != "--", arguments)
    return max((at for at, word in enumerate(options) if word.startswith(("-c", "--config"))), default=0)


HARNESS = Harness(
    name="codex",
    setup=_setup,
    options_at=_options_at,
    blocks=(tag("environment_context"), tag("user_instructions"), ("# AGENTS.md instructions", "</INSTRUCTIONS>")),
    instruction_marks=("AGENTS.md", "<user_instructions>", "<INSTRUCTIONS>", "<environment_context>"),
    notices=("<turn_aborted>",),
    summary_requests=("You are performing a CONTEXT CHECKPOINT COMPACTION",),
    summary_frames=("Another language model started to solve this problem and produced a summary",),
)
