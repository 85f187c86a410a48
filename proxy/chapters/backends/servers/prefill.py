"""What llama.cpp read of a prompt that was sent only to warm its cache."""

from contextlib import suppress
from dataclasses import dataclass

from chapters import codec
from chapters.backends.client import Reply
from chapters.dialects import sse


@dataclass
class Prefill:
    """The tokens that were not in the cache yet, and the time that they took."""

    tokens: int = 0
    seconds: float = 0.0

    async def follow(self, reply: Reply) -> None:
        """Counts as the server goes, since warming that is cancelled halfway has still filled the cache that far."""
        events = sse.Splitter()
        async for chunk in reply.chunks:
            for event in events.feed(chunk):
                with suppress(ValueError, LookupError, TypeError):  # an event with no counts
                    self._note(codec.loads(sse.data_of(event)))

    def _note(self, event: codec.Json) -> None:
        if "prompt_progress" in event:
            progress = event["prompt_progress"]
            self.tokens, self.seconds = progress["processed"] - progress["cache"], progress["time_ms"] / 1000
        else:
            self.tokens, self.seconds = event["timings"]["prompt_n"], event["timings"]["prompt_ms"] / 1000
