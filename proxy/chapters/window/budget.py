"""How the window is shared between the header, the conversation and the reply."""

from dataclasses import dataclass

from chapters.errors import ChaptersError
from chapters.settings import Settings

_LEAST_FREE = 400  # a TOC, one short step and a short reply
_REPLY_DECAY = 0.9
USUAL_ROOM = 26_000  # what a 32K window leaves
_ROOMIEST = 4


@dataclass(frozen=True)
class Budget:
    window: int
    header: int
    reserve: int

    @property
    def limit(self) -> int:
        """The largest prompt that leaves the reply its reserve."""
        return self.window - self.reserve

    @property
    def room(self) -> int:
        return self.limit - self.header

    @property
    def roominess(self) -> float:
        """How many usual rooms this one is, from 1 up. The sizes in the settings are meant for a usual one."""
        return min(max(self.room / USUAL_ROOM, 1), _ROOMIEST)


def budget_for(window: int, header: int, longest_reply: int, settings: Settings) -> Budget:
    free = window - header
    floor = max(min(settings.reply_tokens, window // 5), window // 12)
    return Budget(window, header, min(max(floor, longest_reply * 5 // 4), free // 2))


def has_room(window: int, header: int) -> bool:
    return window - header >= _LEAST_FREE


def no_room(window: int, system: int, tools: int, attached: int) -> ChaptersError:
    files = f", the files that the harness attaches {attached:,}" if attached else ""
    return ChaptersError(
        f"No room is left for the conversation. The model's window is {window:,} tokens; the system prompt takes "
        f"{system:,}{files} and the tool schemas {tools:,}, and at least {_LEAST_FREE} must stay free. Start the "
        "server with a larger context (llama-server -c, vllm --max-model-len), or have the harness send "
        f"{'fewer files, ' if attached else ''}a shorter system prompt or fewer tools.",
        code="header_too_large",
    )


def longest_reply(before: int, reply: int, stopped_by_window: bool) -> int:
    """Replies that the window ended would have been longer, so they count double."""
    return max(int(before * _REPLY_DECAY), reply * (2 if stopped_by_window else 1))
