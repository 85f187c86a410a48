"""Tokens that the proxy had the server read ahead of a request. The server calls them cached, but they are no hit."""

from dataclasses import dataclass

from chapters.backends.servers.prefill import Prefill


@dataclass(frozen=True)
class Warmed:
    """`awaited` is the part of `tokens` that a harness waited for, which took `seconds`."""

    tokens: int = 0
    awaited: int = 0
    seconds: float = 0.0


class Warming:
    """Holds each conversation's warming until a request of it is answered, so a retry pays for an abandoned try's."""

    def __init__(self) -> None:
        self._unclaimed: dict[str, list[tuple[Prefill, bool]]] = {}

    def begin(self, conversation: str, awaited: bool) -> Prefill:
        read = Prefill()
        self._unclaimed.setdefault(conversation, []).append((read, awaited))
        return read

    def claim(self, conversation: str, cached: int) -> Warmed:
        """The part of a request's `cached` tokens that warming put there."""
        reads = self._unclaimed.pop(conversation, [])
        waits = [read for read, awaited in reads if awaited]
        return Warmed(
            min(cached, sum(read.tokens for read, _ in reads)),
            min(cached, sum(read.tokens for read in waits)),
            sum(read.seconds for read in waits),
        )
