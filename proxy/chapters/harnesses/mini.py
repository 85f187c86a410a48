"""The mini-swe-agent."""

import shlex

from chapters.harnesses.base import PLACEHOLDER_KEY, TIMEOUT_SECONDS, Harness, Setup


def _setup(root: str, model: str) -> Setup:
    # Any `-c` replaces the default configuration, so that is named again.
    config = ["-c", "mini.yaml", "-c", f"model.model_kwargs.timeout={TIMEOUT_SECONDS}"]
    return Setup(
        command=shlex.join(["mini", "--model", f"openai/{model}", *config]),
        environment={
            "OPENAI_API_BASE": f"{root}/v1",
            "OPENAI_API_KEY": PLACEHOLDER_KEY,
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",
        },
    )


HARNESS = Harness(
    name="mini",
    aliases=("mini-swe-agent",),
    setup=_setup,
    output_patterns=("<returncode>",),
    output_labels=("Observation:",),
    notices=("Tool call error:\n\n<error>", "Format error:\n\n<error>"),
)
