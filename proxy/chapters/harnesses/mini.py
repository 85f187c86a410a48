"""The mini-swe-agent."""

from chapters.harnesses.base import TIMEOUT_SECONDS, Harness, Setup, Target


def _setup(target: Target) -> Setup:
    # All are variables, since any `-c` would replace the user's own configuration.
    return Setup(
        command=("mini", "--model", f"openai/{target.model}"),
        environment={
            "OPENAI_BASE_URL": target.v1,
            "OPENAI_API_KEY": target.key,
            "REQUEST_TIMEOUT": str(TIMEOUT_SECONDS),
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
