"""Invariant 9: a message is shown as this request sent it, or says that it is not, and a call as the model made it."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

from chapters.window.wording import LOOKED_UP, RECALL_TOOL
from tests.invariants.author import MARK
from tests.invariants.checks import Exchange, require, scrubbed
from tests.server.story import TOC
from tests.support.changing import CLEARED, words_of
from tests.support.template import Json

# Each of the proxy's shortenings names the message or the artifact that has the rest.
_SAYS_SO = re.compile(r"\[[^\n]*\b(?:m\d+|[0-9a-f]{12})\b|\[Line numbers|^\[chapters\]")
_DECORATION = re.compile(r"<open-tabs>\S+</open-tabs>|The page is now \S+")
_REPAIRED = '{"invalid_arguments": '
_COUNTER = re.compile(r"This is step \d+\.")


def messages_are_as_sent(exchange: Exchange) -> None:
    """A message that the harness has blanked or dropped may be shown as an earlier request sent it."""
    known = [*exchange.sent, *exchange.originals]
    for visit in exchange.served:
        for shown in visit.messages[1:]:
            is_recall = shown.get("tool_call_id", "").startswith(("recall", "lost"))
            text = _text(shown)
            if shown["role"] == "assistant" or is_recall or text.startswith(LOOKED_UP):
                continue
            if not text.startswith(TOC):
                _require_its_own_text(shown, [one for one in known if _has_same_place(one, shown)])
            if "::recall" not in json.dumps(exchange.sent):  # whose answers quote what they found, and stay
                stale = set(_DECORATION.findall(text)) - set(_DECORATION.findall(_all(exchange.sent)))
                require(not stale, f"{stale} is shown, which only an earlier request sent")
        counters = _COUNTER.findall(_all(visit.messages))
        missing = set(_COUNTER.findall(_all(exchange.sent))) - set(counters)
        require(not (counters and missing), f"the model is told {counters} and not {missing}")


def calls_are_as_made(exchange: Exchange) -> None:
    """Recall's calls are hidden from the harness, so it has none to compare them with."""
    made = _arguments([*exchange.sent, *exchange.originals, *exchange.replies])
    for visit in exchange.served:
        for name, arguments in _arguments(visit.messages):
            require((name, arguments) in made, f"the model never called {name} with {arguments[:200]!r}")


def _arguments(messages: Iterable[Json]) -> set[tuple[str, str]]:
    """Each call's name and arguments, in one spelling. What is not JSON has to be repaired, and is left out."""
    found = set()
    for function in (call["function"] for message in messages for call in message.get("tool_calls") or ()):
        with suppress(ValueError):
            found.add((function["name"], scrubbed(json.dumps(json.loads(function["arguments"]), ensure_ascii=False))))
    return {(name, text) for name, text in found if name != RECALL_TOOL and not text.startswith(_REPAIRED)}


ALL = (messages_are_as_sent, calls_are_as_made)


def _require_its_own_text(shown: Json, versions: list[Json]) -> None:
    text, originals = _text(shown), [CLEARED, *(scrubbed(words_of(one)) for one in versions)]
    if any(text == original or text.startswith(f"{original}\n\n") for original in originals):
        return
    require(_SAYS_SO.search(text), f"{text[:200]!r} was not sent, and is not marked as shortened")
    mark = MARK.match(text)
    require(not mark or any(mark[0] in original for original in originals), f"{text[:200]!r} is another message's")


def _has_same_place(one: Json, other: Json) -> bool:
    return (one["role"], one.get("tool_call_id")) == (other["role"], other.get("tool_call_id"))


def _text(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _all(messages: Iterable[Json]) -> str:
    return "\n".join(map(_text, messages))
