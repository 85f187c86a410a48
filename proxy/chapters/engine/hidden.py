"""The tools that the proxy offers and answers itself, within a budget for each reply."""

from collections.abc import Sequence

from chapters.conversation.message import Message, Tool, ToolCall
from chapters.engine.intake import HarnessRequest
from chapters.engine.services import Services
from chapters.engine.session import Fitter
from chapters.features.steering import table
from chapters.features.steering.context import CommandContext
from chapters.http.steering import receipt
from chapters.recall import tool as recall
from chapters.settings import Settings
from chapters.usage.record import Record

GAVE_UP = "I reached the limit on lookups in the archive for one reply, before finding an answer."
_ANSWER_NOW = "No more lookups are possible in this reply. Answer now with what you have, and say what is missing."
_SMALLEST_ANSWER = 120


def hidden_tools(arrival: HarnessRequest, settings: Settings) -> tuple[Tool, ...]:
    """None for a model that is offered no tools, nor for several choices at once, which cannot share one history."""
    tools = arrival.request.header.tools
    if not tools or arrival.request.choices > 1 or any(b'"%b"' % recall.TOOL.name.encode() in tool for tool in tools):
        return ()
    return (recall.TOOL, table.TOOL) if settings.manage_tool else (recall.TOOL,)


class Answerer:
    def __init__(self, services: Services, fitter: Fitter, record: Record) -> None:
        self._services = services
        self._fitter = fitter
        self._record = record
        self._rounds = 0
        self._continuations = len(record.continuations)
        self.has_refused = False

    @property
    def may_continue(self) -> bool:
        """Once in a reply: after that, recalling would push out what had just been recalled."""
        return len(self._record.continuations) == self._continuations

    def answers(self, said: Message, calls: Sequence[ToolCall]) -> list[Message]:
        """One result for each of the hidden `calls` in `said`. This blocks."""
        context = self._fitter.context
        tokens = context.share(context.settings.recall_tokens * len(calls), 0.3)
        if not self.may_continue:
            tokens = min(tokens, self._fitter.slack - context.counter.message(said))
        self._rounds += 1
        out_of_room = tokens < _SMALLEST_ANSWER and not self.may_continue
        self.has_refused = self._rounds > context.settings.recall_rounds or out_of_room
        texts = (_ANSWER_NOW if self.has_refused else self._answer(call, tokens // len(calls)) for call in calls)
        return [Message("tool", text, call_id=call.id) for call, text in zip(calls, texts, strict=True)]

    def _answer(self, call: ToolCall, tokens: int) -> str:
        fitter, context = self._fitter, self._fitter.context
        if call.name == recall.TOOL.name:
            self._record.recalls += 1
            return recall.Recall(fitter.past, context.counter, tokens).answer_call(call.values)
        history = fitter.arrival.history
        command_context = CommandContext(
            self._services.store, context.settings, history, fitter.view, context.budget.window, "tool"
        )
        text = receipt(command_context, str((call.values or {}).get("command", "help")))
        start = context.counter.clip(text, tokens)
        return text if start == text else f"{start}\n[The rest does not fit. Ask for a narrower range.]"
