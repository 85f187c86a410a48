"""Exact token counts for one request, from the server's tokenizer or a local one. Each is None if neither can say."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from chapters.backends.model import Model
from chapters.conversation.message import Message, PromptHeader, Tool
from chapters.dialects.base import Prompt
from chapters.engine.intake import HarnessRequest

# Templates refuse a prompt with no user message, so parts are counted behind this one.
_ANY_REQUEST = Message("user", "x")


class ExactCounts:
    def __init__(self, model: Model, incoming: HarnessRequest, image_tokens: Callable[[], int]) -> None:
        self._model = model
        self._incoming = incoming
        self._image_tokens = image_tokens

    async def prompt(self, prompt: Prompt) -> int | None:
        if not self._model.can_count:
            return None
        pictures = sum(len(message.media) for message in prompt.messages)
        texts = [message.but(media=()) if message.media else message for message in prompt.messages]
        fields = self._incoming.dialect.as_chat(self._incoming.request, replace(prompt, messages=texts))
        tokens = await self._model.count(fields)
        return tokens and tokens + pictures * self._image_tokens()

    async def header(self, header: PromptHeader, tools: Sequence[Tool] = ()) -> int | None:
        """A header seldom changes, so its count is remembered."""
        counts, name = self._model.state.counts, f"{header.digest}+{len(tools)}"
        tokens = counts.get(name) or await self.prompt(Prompt(header, [_ANY_REQUEST], tools))
        if tokens:
            counts[name] = tokens
        return tokens

    async def added_by(self, messages: Sequence[Message]) -> int | None:
        """What these messages add to a prompt, template and all."""
        base = await self.header(PromptHeader())
        total = base and await self.prompt(Prompt(PromptHeader(), [_ANY_REQUEST, *messages]))
        return total - base if base and total and total > base else None

    async def message(self, message: Message) -> int | None:
        """One message of any role, out of its place."""
        text = "".join([message.reasoning, message.text, *(call.arguments for call in message.calls)])
        return await self.added_by([Message("assistant", text), _ANY_REQUEST])
