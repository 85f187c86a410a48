"""The tools that the proxy offers and answers itself, within a budget for each reply."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from chapters.conversation.message import Message, ToolCall
from chapters.dialects.base import Request
from chapters.engine.hooks import HiddenTool
from chapters.errors import ChaptersError
from chapters.recall.tool import TOOL, Recall
from chapters.window import wording

if TYPE_CHECKING:
    from chapters.engine.session import Session

_MOST_ROUNDS = 10  # times `recall_rounds`, however much new text they bring
_WARNINGS = 3  # after which the tools are taken away, at the price of the server's cache


def _recall(session: "Session", call: ToolCall, tokens: int) -> str:
    return Recall(session.past, session.context.counter, tokens).call(call.values)


RECALL = HiddenTool(TOOL, _recall)


def can_offer(request: Request) -> bool:
    """Not to a model that is offered no tools, nor with several choices at once, which cannot share one history."""
    tools, name = request.header.tools, b'"%b"' % TOOL.name.encode()
    return bool(tools) and request.choices <= 1 and not any(name in tool for tool in tools)


class Lookups:
    """The hidden calls of one reply. `recalls` counts those that recall answered.

    A model may go on for as long as it gets new text. Past the limit it is told to use its own tools, and if it still
    calls these, they `are_withdrawn`.
    """

    def __init__(self, session: "Session") -> None:
        self._session = session
        self._tools = {hidden.tool.name: hidden for hidden in session.job.tools}
        self._seen: set[str] = set()
        self._rounds = self._fruitless = self._warnings = 0
        self.are_withdrawn = False
        self.recalls = 0

    def answers(self, calls: Sequence[ToolCall]) -> list[Message]:
        """Return one result for each of a round's hidden calls. This blocks."""
        context = self._session.context
        allowed = context.settings.recall_rounds
        if self._fruitless >= allowed or self._rounds >= _MOST_ROUNDS * allowed:
            self._warnings += 1
            self.are_withdrawn |= self._warnings >= _WARNINGS
            return [Message("tool", wording.NO_MORE_LOOKUPS, call_id=call.id) for call in calls]
        tokens, known = context.share(context.settings.recall_tokens * len(calls), 0.3), len(self._seen)
        results = [Message("tool", self._answer(call, tokens // len(calls)), call_id=call.id) for call in calls]
        self._rounds += 1
        self._fruitless += len(self._seen) == known
        return results

    def _answer(self, call: ToolCall, tokens: int) -> str:
        self.recalls += call.name == TOOL.name
        try:
            text = self._tools[call.name].answer(self._session, call, tokens)
        except ChaptersError as mistake:
            return str(mistake)
        self._seen.update(text.split("\n"))
        return text
