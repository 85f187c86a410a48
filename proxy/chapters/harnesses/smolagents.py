"""Hugging Face's smolagents, whose model acts by writing Python."""

import shlex

from chapters.harnesses.base import PLACEHOLDER_KEY, Harness, Setup


def _setup(root: str, model: str) -> Setup:
    # It never compacts, and its command has no setting for the `openai` client's ten-minute time-out.
    server = ["--api-base", f"{root}/v1", "--api-key", PLACEHOLDER_KEY]
    return Setup(command=shlex.join(["smolagent", "--model-type", "OpenAIModel", "--model-id", model, *server]))


HARNESS = Harness(
    name="smolagents",
    aliases=("smolagent",),
    setup=_setup,
    output_patterns=(r"Call id: \S+\n(?:Error|Observation):", r"Error:\n(?s:.*)\nNow let's retry: take care"),
    output_labels=("Observation:",),
    # It joins messages of one role, so a new task follows the last result in the same message.
    follow_up_patterns=(r"\nNew task:\n(.+)",),
)
