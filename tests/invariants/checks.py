"""The first eight invariants, and the shape that strict templates need, as tests of one request."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from chapters.recall.references import Past
from chapters.recall.tool import Recall
from chapters.store import lineage
from chapters.store.database import Store
from chapters.window.context import TokenCounter
from chapters.window.wording import GAVE_UP
from tests.invariants.author import ASIDE, MARK
from tests.invariants.stage import Stage
from tests.server.story import TOC
from tests.support import store, tokens
from tests.support.chat import SYSTEM, TOOLS, Outcome
from tests.support.model import Visit
from tests.support.template import Json, render_message, text_of

BLANK = "[Old tool result content cleared]"
UNKNOWN = {"x-unknown": "carried"}
WENT_ON = "That was the rest."  # the reply to a notice that the window cut the last one off
ARTIFACT = r"(?:artifact|Stored as) ([0-9a-f]{12})\b"
_CHAPTER = re.compile(r"^c(\d+)(?:-c(\d+))? m(\d+)-m(\d+) · ", re.M)
_PUT_AWAY = re.compile(r"\[m(\d+)-m(\d+) are put away")
_PICTURE = re.compile(r"bytes, artifact \w{12}")  # the database has it from the start, and a file only later
_POINTER = re.compile(r"above \(m(\d+)\)")
_PAGE = re.compile(r'\[m\d+, lines [^\n]*\]\n(.*?)(?:\n\[It goes on with lines="([\d:-]+)"\.\])?', re.S)
_LEAST_REPLY = 48  # tokens


class BrokenError(AssertionError):
    """The proxy broke a promise, as opposed to the test going wrong."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise BrokenError(otherwise)


@dataclass
class Exchange:
    """One request. `before` is the last that reached the model, if the harness has only appended since.

    `own` are the marks in this conversation's past, and `fixed` is what must never change once it has been seen.
    `sent` are the messages as this request has them.
    """

    stage: Stage
    originals: Sequence[Json]
    replies: Sequence[Json]
    outcome: Outcome
    before: Exchange | None
    own: set[str]
    fixed: dict[str, object]
    has_tools: bool
    knows_window: bool
    steered: bool
    sent: Sequence[Json]

    @property
    def served(self) -> list[Visit]:
        return [visit for visit in self.outcome.rounds if visit.status == 200]

    @cached_property
    def logged(self) -> Json:
        (row,) = store.rows(self.stage.store, "SELECT * FROM requests ORDER BY id DESC LIMIT 1")
        return {"continuations": [], "recalls": 0} | row | json.loads(row["events"])


def templates_accept_it(exchange: Exchange) -> None:
    """The scripted server refuses every order of messages that a strict template does."""
    require(exchange.outcome.ok, f"the request failed: {exchange.outcome}")
    for visit in exchange.outcome.rounds:
        require(visit.status == 200 or visit.overflowed, f"a prompt was refused with {visit.status}")
        waiting: list[str] = []
        for message in visit.messages:
            if message["role"] == "tool":
                require(waiting[:1] == [message["tool_call_id"]], "a result does not follow its call")
                waiting.pop(0)
            else:
                require(not waiting, f"{waiting} got no result")
                waiting = [one["id"] for one in message.get("tool_calls", [])]
        require(not waiting and visit.messages[-1]["role"] != "assistant", "the prompt does not ask for a reply")


def it_fits(exchange: Exchange) -> None:
    """A server may refuse an estimate if it cannot count, if it shrank unseen, or if it alone knows an image's cost."""
    model = exchange.stage.model
    would_not = any(visit.status == 400 and not visit.generation for visit in exchange.outcome.visits)
    rounds = exchange.outcome.rounds if exchange.knows_window and model.flavour != "plain" and not would_not else ()
    for index, visit in enumerate(rounds):
        if index < 2 and "image_url" in json.dumps(visit.messages):
            continue
        require(not visit.overflowed, f"{visit.prompt_tokens} tokens were sent to a window of {model.window}")
        left = model.window - visit.prompt_tokens
        if not (index and rounds[index - 1].was_cut):  # the harness's limit counts over the rounds of one text
            left = min(left, visit.chat["max_tokens"])
        require(left >= _LEAST_REPLY, f"the reply was left {left} tokens")


def the_view_only_grows(exchange: Exchange) -> None:
    served, before = exchange.served, exchange.before
    continued = served and exchange.logged["continuations"]
    for one, other in pairwise(served):
        kept = one.messages[: -1 if one.was_cut else None]  # a notice to go on may be added to the newest message
        require(other.messages[: len(kept)] == kept or (continued and _toc(other)), "a recall rewrote the view")
    if not (before and served) or exchange.steered:
        return
    is_retry = len(before.originals) == len(exchange.originals)
    earlier = before.served[0 if is_retry else -1]
    if not _extends(served[0], earlier):
        # The log has no row for a continuation that is made between turns.
        between_turns = exchange.stage.model.flavour == "llama" and not before.outcome.message.get("tool_calls")
        require(_toc(served[0]) and (continued or between_turns), "the view was rewritten")
        added = exchange.originals[len(before.originals) :]
        size = earlier.prompt_tokens + before.served[-1].generated + tokens.count("".join(map(_rendered, added)))
        pictures = json.dumps([earlier.messages, added]).count('"image_url": {')
        window = min(exchange.stage.model.window, before.logged["window"])
        require(size + 1000 * pictures > window / 4, f"it continued at only {size} tokens")


def nothing_is_lost(exchange: Exchange) -> None:
    for visit in exchange.served:
        text = _all_text(visit)
        for artifact in re.findall(ARTIFACT, _PICTURE.sub("", text)):
            require(any(name.startswith(artifact) for name in visit.files), f"{artifact} was cited and not yet stored")
        for first, last, _, end in _CHAPTER.findall(_toc(visit)):
            name = re.compile(rf"c0*{last or first}-m\d+-m{end}-")
            require(any(map(name.match, visit.files)), f"c{last or first} was cited and not yet stored")
    for path in exchange.stage.store.glob("[ac]*/*/[!.]*"):
        sha = store.sha256(path.read_bytes())
        require(exchange.fixed.setdefault(str(path), sha) == sha, f"{path.name} was rewritten")
        require(path.suffix or path.name == sha, f"{path.name} is not what its name says")
    if exchange.served:
        _require_every_byte(exchange)


def no_inference(exchange: Exchange) -> None:
    """The model is asked again only to answer its recall or finish its reply. Warming generates a token at most."""
    served = exchange.served
    require(bool(served) == bool(exchange.replies), f"the model was asked {len(served)} times")
    whole = [visit for visit in served if not visit.was_cut]
    require(len(whole) <= len(exchange.replies), f"the model was asked {len(served)} times")
    for (before, visit), said in zip(pairwise(served), exchange.replies, strict=False):
        asked = [one["id"] for one in said.get("tool_calls", [])]
        is_answer = visit.messages[-1].get("tool_call_id") in asked
        require(
            is_answer or before.was_cut or _is_without_recall(visit), "the model was asked for the proxy's own ends"
        )
    for visit in exchange.outcome.visits:
        require(visit.path != "/completion" or visit.body["n_predict"] <= 1, "warming generated text")


def the_header_is_left_alone(exchange: Exchange) -> None:
    for visit in exchange.outcome.rounds:
        require([one for one in visit.messages if one["role"] == "system"] == [SYSTEM], "the system prompt changed")
        if visit is not exchange.outcome.rounds[0] and _is_without_recall(visit):
            continue
        tools = visit.chat.get("tools", [])
        require(tools[:-1] == TOOLS if exchange.has_tools else not tools, "the harness's tools changed")
        require(exchange.fixed.setdefault("tool", tools[-1:]) == tools[-1:], "the recall tool changed")
        require(not tools or tools[-1]["function"]["name"] == "chapters_recall", "the recall tool is missing")


def nothing_is_cut_silently(exchange: Exchange) -> None:
    """Each text is in the prompt, or a reference there leads to it. The request under way always shows its words."""
    requests = [(n, text) for n, one in enumerate(exchange.originals, 1) if (text := text_of(one)).startswith("Task ")]
    for visit in exchange.served:
        text = _all_text(visit)
        put_away = _numbers(_PUT_AWAY.findall(text))
        archived = put_away | _numbers(span[2:] for span in _CHAPTER.findall(_toc(visit)))
        results = {one["tool_call_id"]: text_of(one) for one in visit.messages if one["role"] == "tool"}
        for number, message in enumerate(exchange.originals, 1):
            if number in archived or is_command(message) or text_of(message).startswith("[chapters]"):
                continue
            place = results.get(message["tool_call_id"], "") if message["role"] == "tool" else text
            leans = message["role"] != "assistant" and _POINTER.search(place)
            if leans or re.search(rf"\bm{number}\b", place):
                continue
            for piece in _pieces(message):
                holds = scrubbed(piece) in place or store.sha256(piece)[:12] in place
                require(holds, f"m{number} was cut, and nothing says so")
        for number, request in requests[-1:]:
            words = request.partition(":")[0]
            require(words in text or number in put_away, f"the current request, {words}, is not in the prompt")


def it_sees_only_its_own_past(exchange: Exchange) -> None:
    seen = json.dumps([visit.messages for visit in exchange.outcome.rounds]) + exchange.outcome.text
    require(not (strays := set(MARK.findall(seen)) - exchange.own), f"{strays} came from another conversation")


def the_unknown_passes_through(exchange: Exchange) -> None:
    outcome, ((name, value),) = exchange.outcome, UNKNOWN.items()
    for visit in outcome.rounds:
        require(visit.body.get(name) == visit.headers.get(name) == value, "the server missed a field or a header")
    if outcome.rounds:
        require(outcome.headers.get(name) == value, "the harness missed a header")
        require(name.encode() in outcome.raw or GAVE_UP in outcome.text, "the harness missed a field")
        require(b'"chapters_recall"' not in outcome.raw, "the harness saw a hidden call")


ALL = (
    *(templates_accept_it, it_fits, the_view_only_grows, nothing_is_lost, no_inference, the_header_is_left_alone),
    *(nothing_is_cut_silently, it_sees_only_its_own_past, the_unknown_passes_through),
)


def paged(page: Callable[[str], str], most: int) -> tuple[str, bool]:
    """A message as recall gives it in `most` answers, and whether that is all of it."""
    text, lines = "", "1-"
    for _ in range(most):
        answer = _PAGE.fullmatch(said := page(lines))
        require(answer, f"recall answered {said[:200]!r}")
        text, lines = text + answer[1], answer[2]
        if not lines:
            return text, True
        text += "" if ":" in lines else "\n"
    return text, False


def is_command(message: Json) -> bool:
    return message["role"] == "user" and text_of(message).startswith("::chapters")


def is_plain(message: Json) -> bool:
    return message["role"] != "assistant" and isinstance(message["content"], str)


def scrubbed(text: str) -> str:
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def _require_every_byte(exchange: Exchange) -> None:
    """The store holds each message as it was sent, and recall gives the new ones back to their last character."""
    opened = Store(exchange.stage.store, readonly=True)
    history = lineage.load(opened, exchange.logged["conversation"])
    require(len(history.messages) >= len(exchange.originals), "the store lacks messages")
    recall = Recall(Past(opened, history), TokenCounter(), 5000)
    cited = {one for visit in exchange.served for one in re.findall(ARTIFACT, _all_text(visit))}
    for artifact in cited - _quoted_by_the_harness(exchange):
        require(not recall.answer_call({"ref": artifact}).startswith("There is no"), f"{artifact} leads nowhere")
    for number, (sent, kept) in enumerate(zip(exchange.originals, history.messages, strict=False), 1):
        if sent["content"] == BLANK:  # which may have been given its text back
            continue
        held = [
            kept.text,
            kept.reasoning,
            *(call.arguments for call in kept.calls),
            *(one.source for one in kept.media),
        ]
        require(held == _contents(sent, exchange.outcome.dialect), f"the store has m{number} as {held!s:.200}")
        if is_plain(sent) and number > len(exchange.before.originals if exchange.before else ()):
            text, _ = paged(lambda lines, ref=f"m{number}": recall.answer(ref=ref, lines=lines), 1000)
            require(text == sent["content"], f"recall altered m{number}")


def _quoted_by_the_harness(exchange: Exchange) -> set[str]:
    """A borrowed history can hold a receipt that cites the lender's artifacts."""
    receipts = (text for one in exchange.originals if (text := text_of(one)).startswith("[chapters]"))
    return set(re.findall(ARTIFACT, "\n".join(receipts)))


def _contents(message: Json, dialect: str) -> list[str]:
    content = message.get("content") or ""
    text, *images = content if isinstance(content, list) else [{"text": content}]
    arguments = [one["function"]["arguments"] for one in message.get("tool_calls", [])]
    if dialect == "messages":  # which sends them as an object
        arguments = [json.dumps(json.loads(one), ensure_ascii=False) for one in arguments]
    pictures = (image["image_url"]["url"].partition(",")[2] for image in images)
    return [text["text"], message.get("reasoning_content", ""), *arguments, *pictures]


def _pieces(message: Json) -> Iterator[str]:
    """Its text, without the words of earlier rounds, and the strings in its calls."""
    content = message.get("content") or ""
    text = re.sub(rf"\A(?:{ASIDE}\s*)+", "", content if isinstance(content, str) else content[0]["text"])
    yield WENT_ON if text.endswith(WENT_ON) else text
    yield from _arguments(message)


def _arguments(message: Json) -> Iterator[str]:
    for one in message.get("tool_calls", []):
        try:
            yield from map(str, json.loads(one["function"]["arguments"]).values())
        except ValueError:  # cut off by the window
            yield one["function"]["arguments"]


def _numbers(spans: Iterable[tuple[str, str]]) -> set[int]:
    return {number for first, last in spans for number in range(int(first), int(last) + 1)}


def _is_without_recall(visit: Visit) -> bool:
    """Whether recall was withdrawn, as it is when there is no room for the answers to a round of calls."""
    return visit.chat.get("tools") == TOOLS


def _all_text(visit: Visit) -> str:
    return "\n".join(piece for message in visit.messages for piece in (text_of(message), *_arguments(message)))


def _rendered(message: Json) -> str:
    return render_message(message | {"tool_calls": []}) + json.dumps(message.get("tool_calls", []))


def _toc(visit: Visit) -> str:
    return text if (text := text_of(visit.messages[1])).startswith(TOC) else ""


def _extends(later: Visit, earlier: Visit) -> bool:
    return later.messages[: len(earlier.messages)] == earlier.messages
