"""The user's past requests, in their own words."""

from collections.abc import Collection, Iterable, Sequence

from chapters.conversation.activity import first_string
from chapters.window import quoting, wording
from chapters.window.carry.work import Work
from chapters.window.segmentation import one_line

_SHORT = 400  # tokens of a request that are quoted when they cannot all be whole
_QUESTION = 300  # characters
_LISTED = 6  # references to requests that are left out


def past_requests(work: Work, shown: Collection[int], tokens: int) -> str:
    """All whole if they fit, else shortened, else the first and the latest. Those in `shown` are in view."""
    counter = work.counter
    earlier = {words: number for number, words in work.requests if number < work.newest and number not in shown}
    asked = sorted((number, words) for words, number in earlier.items())  # "continue" is worth saying once
    for each in (tokens, min(tokens, _SHORT)):
        whole = counter.take(_lines(asked, each, work), tokens)
        if len(whole) == len(asked):
            return "\n".join(whole)
    # The first request usually sets the task and its ground rules.
    first = list(_lines(asked[:1], max(tokens // 3, 30), work))
    rest = asked[1:]
    latest = counter.take(_lines(rest[::-1], min(tokens // 8, _SHORT), work), tokens - counter.text(first[0]) - 40)
    left_out = [f"m{number}" for number, _ in rest[: len(rest) - len(latest)]]
    return "\n".join([*first, *_references(left_out), *latest[::-1]])


def _lines(requests: Iterable[tuple[int, str]], each: int, work: Work) -> Iterable[str]:
    """What a user wants is at the start or the end of a long message, with what they pasted between."""
    for number, words in requests:
        yield f"m{number}: {_with_question(number, work.shortened(words, number, each), work)}"


def _with_question(number: int, words: str, work: Work) -> str:
    """An answer such as "the second" means nothing without the question."""
    use = work.use_at.get(number)
    question = first_string(use.call.values or {}, ("question",)) if use else ""
    if use and not question:
        question = next((line for line in use.call.readable().split("\n") if line.endswith(("?", "？"))), "")
    if not question or question in words:
        return words
    return wording.ANSWER.format(question=quoting.inline(one_line(question, _QUESTION)), words=words)


def _references(numbers: Sequence[str]) -> list[str]:
    if not numbers:
        return []
    where = ", ".join(numbers) if len(numbers) <= _LISTED else f"{len(numbers)} more within {numbers[0]}-{numbers[-1]}"
    return [wording.MORE_REQUESTS.format(where=where)]
