"""Exact token counts for one request, from the server's tokenizer or a local one."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from chapters import codec
from chapters.backends.model import Model
from chapters.backends.servers.base import ChatFields
from chapters.conversation.message import Message, PromptHeader, Tool
from chapters.dialects.base import Prompt
from chapters.engine.intake import HarnessRequest
from chapters.errors import ServerError
from chapters.window import limits
from chapters.window.budget import Budget
from chapters.window.context import Context
from chapters.window.meter import Size
from chapters.window.shortfall import Parts, Shortfall, parts_of

log = logging.getLogger(__name__)

# Templates refuse a prompt with no user message, so parts are counted behind this one.
_ANY_REQUEST = Message("user", "x")
_HIDDEN_TOOL = 200  # tokens


class ExactCounts:
    """Each count includes what the server's usage has shown such counts to miss. None means that nothing can count."""

    def __init__(self, model: Model, incoming: HarnessRequest, image_tokens: Callable[[], int]) -> None:
        self._model = model
        self._incoming = incoming
        self._image_tokens = image_tokens
        self.of_messages: dict[Message, int] = {}
        self._latest: Parts | None = None  # what the view's size was last counted from

    async def prompt(self, prompt: Prompt) -> int | None:
        return self._of_view(await self._whole(prompt), prompt.header, prompt.messages)

    async def added_by(self, messages: Sequence[Message]) -> int | None:
        """What these messages add to a prompt, template and all."""
        return self._of_view(await self._added(messages), None, messages)

    async def header(self, header: PromptHeader, tools: Sequence[Tool], scale: float) -> int:
        """A header's size, which is estimated at `scale` if it cannot be counted."""
        tokens = await self._header(header, tools)
        if not tokens:
            return round(header.weight * scale) + _HIDDEN_TOOL * len(tools)
        return tokens + self._shortfall.of(parts_of(header, ()))

    async def borderline(self, new: Sequence[Message], context: Context) -> None:
        """Count the messages whose estimates are too near a limit to decide by, and keep that in `of_messages`."""
        doubtful = await asyncio.to_thread(lambda: [one for one in new[-16:] if limits.is_borderline(one, context)])
        for message in doubtful:
            text = "".join([message.reasoning, message.text, *(call.arguments for call in message.calls)])
            tokens = await self._added([Message("assistant", text), _ANY_REQUEST])  # any role, out of its place
            if tokens:
                self.of_messages[message] = tokens

    def correct(self, error: int) -> None:
        """Learn from a prompt that was `error` tokens larger than the latest count of it."""
        parts, self._latest = self._latest, None
        blamed = self._shortfall.learn(parts, error) if parts else ""
        if blamed and error > 0:
            conversation = self._incoming.history.conversation
            log.info("%s | the count missed %s tokens of the %s", conversation, f"{error:,}", blamed)

    async def refuse_if_cut(self, prompt: Prompt, size: Size, budget: Budget) -> None:
        """Raise an overflow if the server says that it would cut the prompt, were it longer by a short reply."""
        window, spare = budget.window, budget.reserve // 3
        if 2 * size.ceiling < window:
            return
        if await self._model.would_cut(self._as_chat(prompt), spare + self._in_pictures(prompt.messages)):
            details = {"code": "context_length_exceeded", "n_ctx": window, "n_prompt_tokens": window - spare}
            raise ServerError(f"The model server would cut this prompt to fit {window:,} tokens.", 400, details)

    @property
    def _shortfall(self) -> Shortfall:
        return self._model.state.shortfalls[self._incoming.dialect.name]

    def _of_view(self, tokens: int | None, header: PromptHeader | None, messages: Sequence[Message]) -> int | None:
        parts = parts_of(header, messages)
        # An error in a prompt with pictures goes to teach what those cost.
        self._latest = parts if tokens and not self._in_pictures(messages) else None
        return tokens and tokens + self._shortfall.of(parts)

    async def _whole(self, prompt: Prompt) -> int | None:
        tokens = await self._model.count(self._as_chat(prompt)) if self._model.can_count else None
        return tokens and tokens + self._in_pictures(prompt.messages)

    async def _header(self, header: PromptHeader, tools: Sequence[Tool] = ()) -> int | None:
        """A header seldom changes, so its count is remembered."""
        counts, name = self._model.state.counts, f"{header.digest}+{len(tools)}"
        tokens = counts.get(name) or await self._whole(Prompt(header, [_ANY_REQUEST], tools))
        if tokens:
            counts[name] = tokens
        return tokens

    async def _added(self, messages: Sequence[Message]) -> int | None:
        base = await self._header(PromptHeader())
        total = base and await self._whole(Prompt(PromptHeader(), [_ANY_REQUEST, *messages]))
        return total - base if base and total and total > base else None

    def _in_pictures(self, messages: Sequence[Message]) -> int:
        return sum(len(message.media) for message in messages) * self._image_tokens()

    def _as_chat(self, prompt: Prompt) -> ChatFields:
        """The prompt without its pictures, and with the tools that this server shows to the model."""
        header = replace(prompt.header, tools=tuple(self._shown(prompt.header.tools)))
        texts = [message.but(media=()) if message.media else message for message in prompt.messages]
        return self._incoming.dialect.as_chat(self._incoming.request, Prompt(header, texts, prompt.tools))

    def _shown(self, tools: Sequence[bytes]) -> Iterator[bytes]:
        for wire in tools:
            match codec.loads(wire):
                case {"type": "custom" | "namespace", "name": _} as tool if "input_schema" not in tool:
                    yield from map(codec.dumps, self._model.server.as_function(tool))
                case _:
                    yield wire
