"""Recognising a harness's request in the view that a version 1 tape holds of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from chapters import codec
from chapters.conversation import habits
from chapters.conversation.commands import without_commands
from chapters.conversation.message import Message, ToolCall
from chapters.dialects import DIALECTS
from chapters.dialects.base import Dialect, Request
from chapters.tapes.difference import ABSENT, LIMITS, Comparison, Difference
from chapters.tapes.masks import Masks
from chapters.tapes.request import TapedRequest, items_of
from chapters.tapes.v1 import shortenings

HIDDEN_TOOLS = ("chapters_recall", "chapters_manage")
NEWEST = "the newest message"

TOC = "## Conversation TOC\nThis continues conversation "
_CHAPTER = re.compile(r"^c\d+(?:-c\d+)? m\d+-m(\d+)\b", re.MULTILINE)
_AFTER_A_FOLD = "Put away for later."
_NOT_COMPARED = ("messages", "input", "system", "instructions", "tools", "stream_options", "return_progress", *LIMITS)
_BILLING = re.compile(r"^x-anthropic-billing-header:.*\n?", re.MULTILINE)


@dataclass(frozen=True)
class Conversation:
    """A request that holds a conversation, from a harness or from the tape."""

    taped: TapedRequest
    dialect: Dialect
    request: Request
    messages: Sequence[Message]

    @classmethod
    def of(cls, taped: TapedRequest) -> "Conversation | None":
        dialect = next((each for each in DIALECTS.values() if each.path == taped.route), None)
        try:
            request = dialect and dialect.parse(codec.scrub(taped.body))
            if not (dialect and request):
                return None
            return cls(taped, dialect, request, [message for _, message in dialect.read(request.items)])
        except (ValueError, RecursionError):
            return None


class View:
    """A recorded view, less the rounds that the harness never saw.

    `awaits` has the ids of the hidden calls whose answers end it. If there are any, it is not a reply's first round.
    """

    def __init__(self, recorded: Conversation) -> None:
        self.recorded = recorded
        self.awaits: list[str] = []
        self.offers_hidden_tools = any(map(_is_hidden_tool, recorded.request.header.tools))
        self._shown: list[Message] = []
        self._last_rounds: set[Message] = set()  # the harness had these joined to the words of earlier rounds
        for message in recorded.messages:
            hidden = [call.id for call in message.calls if call.name in HIDDEN_TOOLS]
            if hidden and len(hidden) == len(message.calls):
                self.awaits = hidden
            elif message.role == "assistant":
                self._shown.append(replace(message, calls=tuple(c for c in message.calls if c.id not in hidden)))
                self._last_rounds.update(self._shown[-1:] if self.awaits else ())
                self.awaits = hidden
            elif message.call_id not in self.awaits:
                self._shown.append(message)
        last_reply = next((message for message in reversed(recorded.messages) if message.role == "assistant"), None)
        if not last_reply or len(last_reply.calls) != len(self.awaits):
            self.awaits = []

    def difference(self, sent: Conversation, comparison: Comparison) -> Difference | None:
        """Where a harness's request first parts from this view, working back from the newest message."""
        recorded = self.recorded
        return (
            _Alignment(sent, comparison, self._last_rounds).difference(self._shown)
            or comparison.requests(recorded.taped, sent.taped, _NOT_COMPARED)
            or comparison.fields(_own_tools(recorded.taped), _own_tools(sent.taped), "tools")
            or self._header_difference(sent, comparison)
            or self._limit_difference(sent)
        )

    def _header_difference(self, sent: Conversation, comparison: Comparison) -> Difference | None:
        """A conversation kept its first header while only a clock or a billing stamp changed in it."""
        texts = [each.request.header.text for each in (self.recorded, sent)]
        found = comparison.values(texts[0], texts[1], "the system prompt")
        if found and len(sent.messages) > 1:
            one, other = (Masks(["dates"]).text(_BILLING.sub("", text)) for text in texts)
            return None if comparison.same(one, other) else found
        return found

    def _limit_difference(self, sent: Conversation) -> Difference | None:
        """The proxy lowered a limit to what the window had left, and never raised one."""
        recorded, asked = self.recorded.request.output_limit, sent.request.output_limit
        agree = asked >= recorded * 0.75 if recorded and asked else recorded == asked
        return None if agree else Difference("the output limit", recorded or ABSENT, asked or ABSENT)


class _Alignment:
    """A view's messages laid against the ones that a harness sent. A TOC or a fold stands for any number of them."""

    def __init__(self, sent: Conversation, comparison: Comparison, last_rounds: set[Message]) -> None:
        self._sent = [message for message in without_commands(sent.messages) if not message.omitted]
        self._has_commands = len(self._sent) < len(sent.messages)
        self._comparison = comparison
        self._last_rounds = last_rounds

    def difference(self, view: Sequence[Message]) -> Difference | None:
        left, in_gap, is_numbered = len(self._sent), False, not self._has_commands
        for at, shown in reversed(list(enumerate(view))):
            if shown.role == "user" and shown.text.startswith(TOC):
                return self._toc_difference(shown.text, view[:at], left, is_numbered and not in_gap)
            folds = shortenings.FOLD.search(shown.text)
            in_gap |= bool(folds)
            is_numbered &= not folds
            if shown.text == _AFTER_A_FOLD or (folds and folds.start() == 0):
                continue
            places = range(left - 1, -1 if in_gap else max(left - 2, -1), -1)
            found = next((place for place in places if self._shows(shown, place)), None)
            if found is None:
                place = NEWEST if left == len(self._sent) else f"m{max(left, 1)}"
                texts = shown.document, self._sent[left - 1].document if left else ABSENT
                return self._comparison.values(*texts, place) or Difference(place, shown.role, "another kind")
            left, in_gap = found, False
        return Difference("m1", ABSENT, self._sent[0].document) if left and not in_gap else None

    def _toc_difference(self, toc: str, attached: Sequence[Message], left: int, is_numbered: bool) -> Difference | None:
        """The TOC says how many messages it stands for, and quotes the user's. Attachments stay in front of it."""
        archived = [int(last) for last in _CHAPTER.findall(_section(toc, "Chapters"))]
        if not left or (is_numbered and archived and archived[-1] + len(attached) != left):
            return Difference("the number of archived messages", max(archived, default=ABSENT), left)
        for shown in attached:
            if not any(self._shows(shown, place) for place in range(left)):
                return Difference("an attachment", shown.document, ABSENT)
        words = "\n".join(message.text for message in self._sent[:left] if message.role == "user")
        past = re.sub(r"^m\d+: |^\[archived: .*\]$", "", _section(toc, r"User's requests \(past\)"), flags=re.MULTILINE)
        current = shortenings.without_notes(_section(toc, r"Current request \(m\d+\)"), self._has_commands)
        for quoted in (past, shortenings.without_handles(min(current, key=len))):
            if not shortenings.quotes(shortenings.quotations(quoted), words, self._comparison):
                return Difference("the archived requests", quoted, words)
        return None

    def _shows(self, shown: Message, place: int) -> bool:
        sent = self._sent[place]
        if (shown.role, shown.call_id, len(shown.calls)) != (sent.role, sent.call_id, len(sent.calls)):
            return False
        if habits.is_blanked(sent) or habits.says_unchanged(sent):  # the proxy showed the text that these stand for
            return True
        bare = shortenings.without_handles(shown.text)
        sources = [media.source for media in sent.media]
        if bare == shown.text and self._comparison.values([media.source for media in shown.media], sources, ""):
            return shortenings.POINTER.match(bare) is not None and self._repeats_an_earlier(place)
        if not all(map(self._shows_call, shown.calls, sent.calls)):
            return False
        if shown in self._last_rounds:
            return shortenings.quotes([bare], sent.text, self._comparison)
        texts = shortenings.without_notes(bare, self._has_commands)
        if any(shortenings.shows(text, sent.text, self._comparison) for text in texts):
            return True
        return shortenings.POINTER.match(bare) is not None and self._repeats_an_earlier(place)

    def _repeats_an_earlier(self, place: int) -> bool:
        text = self._sent[place].text
        return any(self._comparison.same(each.text, text) or habits.is_blanked(each) for each in self._sent[:place])

    def _shows_call(self, shown: ToolCall, sent: ToolCall) -> bool:
        if (shown.id, shown.name) != (sent.id, sent.name):
            return False
        forms = sent.valid_values, {"arguments": sent.arguments}
        return any(self._shows_value(shown.valid_values, form) for form in forms)

    def _shows_value(self, shown: Any, sent: Any) -> bool:
        if isinstance(shown, dict) and isinstance(sent, dict):
            return shown.keys() == sent.keys() and all(self._shows_value(shown[name], sent[name]) for name in shown)
        if isinstance(shown, list) and isinstance(sent, list):
            return len(shown) == len(sent) and all(map(self._shows_value, shown, sent))
        if isinstance(shown, str) and isinstance(sent, str):
            return shortenings.shows(shown, sent, self._comparison)
        return bool(shown == sent)


def _section(toc: str, title: str) -> str:
    found = re.search(rf"\n\n### {title}\n(.*?)(?=\n\n### |\Z)", toc, re.DOTALL)
    return found[1] if found else ""


def _is_hidden_tool(tool: bytes) -> bool:
    return any(b'"name":"%b"' % name.encode() in tool for name in HIDDEN_TOOLS)


def _own_tools(taped: TapedRequest) -> tuple[bytes, ...]:
    return tuple(tool for tool in items_of(taped.fields.get("tools", ())) if not _is_hidden_tool(tool))
