"""The conversation that most of these tests start from, and ways to look at what the model saw."""

import base64
import random
from itertools import pairwise

from tests.support.chat import SYSTEM, Outcome, log_text, step, steps, user
from tests.support.template import Json, text_of

TASK = "Find why the export drops rows, and never touch vendor/."
START = [SYSTEM, user(TASK)]
NEEDLE = "WARN flag ZEBRA_RETRY_LIMIT is 7319"
TOC = "## Conversation TOC"


def long_history(count: int = 30) -> list[Json]:
    """About 700 tokens a step. The needle is in m5."""
    return [*START, *step(0), *step(1, log_text(1, needle=NEEDLE)), *steps(count - 2, start=2)]


def picture(seed: int, size: int = 3000) -> tuple[Json, bytes]:
    data = random.Random(seed).randbytes(size)
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(data).decode()}"}}, data


def toc_of(outcome: Outcome) -> str:
    """Empty before the first continuation."""
    text = text_of(outcome.prompt[1])
    return text if text.startswith(TOC) else ""


def continuations(outcomes: list[Outcome]) -> list[int]:
    """Which requests began a new view. Every other one must extend the one before it exactly."""
    found = []
    for index, (before, after) in enumerate(pairwise(outcomes), 1):
        if toc_of(before) != toc_of(after):
            found.append(index)
        else:
            assert after.prompt[: len(before.prompt)] == before.prompt, f"request {index} rewrote the view"
    return found
