"""Hugging Face's smolagents, whose model acts by writing Python."""

from chapters.harnesses.base import Harness, Setup, Target


def _setup(target: Target) -> Setup:
    # It never compacts, and its command has no setting for the `openai` client's ten-minute time-out.
    return Setup(
        command=("smolagent", "--model-type", "OpenAIModel", "--model-id", target.model, "--api-base", target.v1),
        environment={"FIREWORKS_API_KEY": target.key},  # the one that it reads for any server of this type
    )


HARNESS = Harness(
    name="smolagents",
    aliases=("smolagent",),
    setup=_setup,
    output_patterns=(r"Call id: \S+\n(?:Error|Observation):", r"Error:\n(?s:.*)\nNow let's retry: take care"),
    output_labels=("Observation:",),
    # It joins messages of one role, so a new task follows the last result in the same message.
    follow_up_patterns=(r"\nNew task:\n(.+)",),
)
