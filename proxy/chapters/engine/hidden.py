"""The tools that the proxy offers and answers itself, within a budget for each reply."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from chapters.conversation.message import Message, ToolCall
from chapters.dialects.base import Request
from chapters.engine.hooks import HiddenTool
from chapters.recall.tool import TOOL, Recall

if TYPE_CHECKING:
    from chapters.engine.session import Session

GAVE_UP = "I reached the limit on lookups in the archive for one reply, before finding an answer."
_ANSWER_NOW = "No more lookups are possible in this reply. Answer now with what you have, and say what is missing."
_SMALLEST_ANSWER = 120


def _recall(session: "Session", call: ToolCall, tokens: int) -> str:
    return Recall(session.past, session.context.counter, tokens).answer_call(call.values)


RECALL = HiddenTool(TOOL, _recall)


def can_offer(request: Request) -> bool:
    """Not to a model that is offered no tools, nor with several choices at once, which cannot share one history."""
    tools, name = request.header.tools, b'"%b"' % TOOL.name.encode()
    return bool(tools) and request.choices <= 1 and not any(name in tool for tool in tools)


class Lookups:
    """The hidden calls of one reply. `recalls` counts those that recall answered."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self._tools = {hidden.tool.name: hidden for hidden in session.job.tools}
        self._rounds = 0
        self._continuations = len(session.continuations)
        self.has_refused = False
        self.recalls = 0

    @property
    def may_continue(self) -> bool:
        """Once in a reply: after that, recalling would push out what had just been recalled."""
        return len(self._session.continuations) == self._continuations

    def answers(self, said: Message, calls: Sequence[ToolCall]) -> list[Message]:
        """One result for each of the hidden `calls` in `said`. This blocks."""
        context = self._session.context
        tokens = context.share(context.settings.recall_tokens * len(calls), 0.3)
        if not self.may_continue:
            tokens = min(tokens, self._session.slack - context.counter.message(said))
        self._rounds += 1
        out_of_room = tokens < _SMALLEST_ANSWER and not self.may_continue
        self.has_refused = self._rounds > context.settings.recall_rounds or out_of_room
        texts = (_ANSWER_NOW if self.has_refused else self._answer(call, tokens // len(calls)) for call in calls)
        return [Message("tool", text, call_id=call.id) for call, text in zip(calls, texts, strict=True)]

    def _answer(self, call: ToolCall, tokens: int) -> str:
        self.recalls += call.name == TOOL.name
        return self._tools[call.name].answer(self._session, call, tokens)
