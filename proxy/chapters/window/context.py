"""Everything that a decision about the view may look at."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from chapters.conversation.identity import History
from chapters.conversation.message import Message
from chapters.conversation.weight import weigh
from chapters.settings import Settings
from chapters.window.budget import Budget
from chapters.window.view import Entry
from chapters.window.wording import RECALL_LINE, RECALL_TOOL


@dataclass(frozen=True)
class TokenCounter:
    """Sizes in tokens: the tokenizer's count where one was taken, else the scaled estimate."""

    scale: float = 1.0
    image_tokens: int = 0
    counted: Mapping[Message, int] = field(default_factory=dict)

    def message(self, message: Message) -> int:
        return self.counted.get(message) or round(message.weight * self.scale) + self.image_tokens * len(message.media)

    def text(self, text: str) -> int:
        return round(weigh(text) * self.scale)

    def clip(self, text: str, tokens: int, keep: Literal["start", "end"] = "start") -> str:
        """As much of one end of `text` as fits in `tokens`."""
        length = min(len(text), max(tokens, 0) * 10)
        while True:
            part = text[:length] if keep == "start" else text[len(text) - length :]
            if not part or (size := self.text(part)) <= tokens:
                return part
            length = min(length - 1, length * tokens // size)

    def take(self, lines: Iterable[str], tokens: int) -> list[str]:
        """The leading lines that fit in `tokens`."""
        taken = []
        for line in lines:
            if (tokens := tokens - self.text(line) - 1) < 0:
                break
            taken.append(line)
        return taken


@dataclass(frozen=True)
class Brief:
    """What features add to a TOC. `tags` are the ranges of each thread, and `put_down` those not to carry."""

    rules: str = ""
    earlier: str = ""
    threads: str = ""
    handoff: str = ""
    tags: Sequence[tuple[str, int, int]] = ()
    put_down: Sequence[tuple[int, int]] = ()
    most_tokens: int | None = None  # to carry, on a machine that reads slowly
    captions: Mapping[str, str] = field(default_factory=dict)  # of images, by their hashes


@dataclass(frozen=True)
class Context:
    """`history` has commands to the proxy omitted. `has_tool` says whether the model is offered the recall tool."""

    history: History
    settings: Settings
    budget: Budget
    counter: TokenCounter
    has_tool: bool
    attached: Sequence[tuple[int, Message]] = ()
    brief: Brief = field(default_factory=Brief)

    @property
    def messages(self) -> Sequence[Message]:
        return self.history.messages

    def size(self, entries: Iterable[Entry]) -> int:
        return sum(self.counter.message(entry.message(self.messages)) for entry in entries)

    def share(self, tokens: int, fraction: float) -> int:
        """A setting's value, lowered to `fraction` of the room where the room is small."""
        return min(tokens, int(self.budget.room * fraction))

    def how_to_read(self, ref: str, lines: str = "") -> str:
        """How this model can ask for stored text."""
        if self.has_tool:
            return f'{RECALL_TOOL}(ref="{ref}"' + (f', lines="{lines}")' if lines else ")")
        return f"{RECALL_LINE} {ref} {lines}".rstrip()

    def file(self, path: str) -> str:
        """Where a stored file is, for a harness whose own read tool can reach the store."""
        return f" · file {self.settings.store_path / path}" if self.settings.show_paths else ""
