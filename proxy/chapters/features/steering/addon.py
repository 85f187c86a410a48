"""Steering's hooks: commands in the chat, the hidden tool, and what threads, rules and messages do to a view."""

import asyncio
import logging
import re
from collections.abc import Sequence
from contextlib import suppress

from chapters.conversation.commands import RECEIPT, command_in, unanswered_command, without_commands
from chapters.conversation.message import Message, ToolCall
from chapters.engine.engine import Engine
from chapters.engine.hooks import Addon, Change, HiddenTool
from chapters.engine.intake import HarnessRequest
from chapters.engine.session import Session
from chapters.errors import ChaptersError, StoreError
from chapters.features.steering import effects, journal, notes, table
from chapters.features.steering.context import CommandContext
from chapters.features.steering.state import Continue
from chapters.headers import Headers
from chapters.store import links
from chapters.window import wording
from chapters.window.context import Brief
from chapters.window.view import View

log = logging.getLogger(__name__)

_ASKS_FOR_TITLE = re.compile(r"\btitle generator\b|\b(?:generate|write|create|provide)\b[^.\n]{0,60}\btitle\b", re.I)


class Steering(Addon):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.store
        try:
            links.check_stored(self._store, journal.resumed_at)
        except StoreError as error:
            log.warning("Links between conversations are left unchecked, and so unused. %s", error)

    async def answer(self, incoming: HarnessRequest, stored: View | None, headers: Headers) -> str | None:
        """Reply to a `::chapters` message. The model is not asked, and need not be running."""
        line = unanswered_command(incoming.history.messages)
        if line is None:
            return None
        if _is_title_request(incoming):
            return "A chapters command"
        view = stored or View(incoming.request.header)
        window = view.gauge.window
        if not window:
            with suppress(ChaptersError):
                window = (await self._engine.backend.model(incoming.request.model, headers)).window
        context = CommandContext(self._store, self._engine.settings, incoming.history, view, window, "chat")
        return f"{RECEIPT} {await asyncio.to_thread(_receipt, context, line)}"

    def tools(self) -> Sequence[HiddenTool]:
        return [HiddenTool(table.TOOL, self._answer_call)] if self._engine.settings.manage_tool else []

    def omit(self, messages: Sequence[Message]) -> Sequence[Message]:
        return without_commands(messages)

    def change(self, incoming: HarnessRequest, stored: View | None) -> Change | None:
        history, seen = incoming.history, stored.length if stored else 0
        due = effects.due(self._store, history, incoming.request.header, stored)
        # A command that is omitted may have come with instructions, which the notes pass on.
        if not due and all(command_in(message) is None for message in history.messages[seen:]):
            return None
        chapters = [effect.chapter for effect in due if isinstance(effect, Continue)]
        return Change(
            edit=lambda view, context: effects.with_folds(view, due, context),
            notes=lambda context, continued: effects.notes(self._store, due, seen, continued, context),
            continues=bool(chapters),
            chapter=chapters[-1] if chapters else None,
        )

    def brief(self, brief: Brief, session: Session) -> Brief:
        return notes.brief_for(self._store, session.history, session.context)

    def _answer_call(self, session: Session, call: ToolCall, tokens: int) -> str:
        settings, window = self._engine.settings, session.model.window
        context = CommandContext(self._store, settings, session.history, session.view, window, "tool")
        text = _receipt(context, str((call.values or {}).get("command", "help")))
        start = session.context.counter.clip(text, tokens)
        return text if start == text else f"{start}\n{wording.DOES_NOT_FIT}"


def _receipt(context: CommandContext, line: str) -> str:
    """The result of a command. A refusal is an answer too: an HTTP error would only make the harness try again."""
    try:
        if not context.history.durable:
            raise StoreError("The store cannot be written.")
        return table.run_line(context, line).receipt
    except ChaptersError as error:
        return f"Nothing was changed. {error}"


def _is_title_request(incoming: HarnessRequest) -> bool:
    """Harnesses have a conversation named by repeating its first message under another system prompt."""
    header, history = incoming.request.header, incoming.history.messages
    if header.tools or any(message.from_model for message in history):
        return False
    return any(_ASKS_FOR_TITLE.search(text[:2000]) for text in (header.text, *(m.text for m in history[:-1])))
