"""The proxy's counting, as a tape holds it.

A rendered prompt and its token ids would repeat the conversation where no pattern finds its secrets, and the proxy
only wants their length. So a name stands for the prompt, and a number for the ids.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from cachetools import FIFOCache

from chapters import codec
from chapters.tapes.answer import Answer
from chapters.tapes.exchange import Exchange
from chapters.tapes.request import RENDER, TOKENIZE, RawRequest, TapedRequest

_REMEMBERED = 256
_NO_DIGITS = str.maketrans("0123456789", "ghijklmnop")  # so that a mask for dates or ports leaves a name alone


class Abridger:
    def __init__(self) -> None:
        self._names: FIFOCache[str, str] = FIFOCache(_REMEMBERED)

    def call(self, call: RawRequest) -> RawRequest:
        """The call that a replay will make, having been given a name in place of the prompt."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            if call.path == TOKENIZE:
                body = codec.loads(call.body)
                return replace(call, body=codec.dumps(body | {"content": self._names[_digest(body["content"])]}))
        return call

    def answer(self, taped: TapedRequest, answer: Answer) -> Answer:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            if taped.route == RENDER:
                name = f"<prompt {codec.sha256(taped.body)[:20].translate(_NO_DIGITS)}>"
                self._names[_digest(codec.loads(answer.body)["prompt"])] = name
                return _with_body(answer, {"prompt": name})
            if taped.route == TOKENIZE:
                body = codec.loads(answer.body)
                return _with_body(answer, body | {"tokens": len(body["tokens"]), "token_strs": None})
        return replace(answer, chunks=()) if taped.is_count and answer.status == 200 else answer


def expanded(taped: TapedRequest, answer: Answer) -> Answer:
    """With as many token ids as there were, all of them 0."""
    with suppress(ValueError, LookupError, TypeError):
        if taped.route == TOKENIZE:
            body = codec.loads(answer.body)
            return _with_body(answer, body | {"tokens": [0] * body["tokens"]})
    return answer


def usable(calls: Sequence[Exchange]) -> Iterator[Exchange]:
    """The calls that were answered, without any prompt's name that was never counted."""
    answered = [call for call in calls if call.answer.end != "hung_up"]
    contents = (call.taped.fields.get("content") for call in answered if call.taped.route == TOKENIZE)
    counted = {b'{"prompt":%b}' % content for content in contents if isinstance(content, bytes)}
    for call in answered:
        if call.taped.route != RENDER or call.answer.status != 200 or call.answer.body in counted:
            yield call


def _digest(text: str) -> str:
    return codec.sha256(codec.encode(text))


def _with_body(answer: Answer, body: object) -> Answer:
    return answer.with_body(codec.dumps(body))
