"""What stayed in view. A replay does not react to what it is shown, so this is the price of a short wait."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from chapters.conversation.activity import action_of
from chapters.conversation.message import Message

_TELLING = 20  # characters; a shorter line could be from anywhere
_ENOUGH = 0.8  # of an edit's lines


@dataclass
class Share:
    seen: int = 0
    of: int = 0

    def add(self, seen: bool) -> None:
        self.seen += seen
        self.of += 1

    def __add__(self, other: "Share") -> "Share":
        return Share(self.seen + other.seen, self.of + other.of)

    def __str__(self) -> str:
        return f"{self.seen / self.of:.0%}" if self.of else "-"


@dataclass
class Visibility:
    edits: Share = field(default_factory=Share)
    paths: Share = field(default_factory=Share)
    whole: Share = field(default_factory=Share)
    _past: list[str] = field(default_factory=list)

    def score(self, history: Sequence[Message], reply: Message, view: Sequence[Message]) -> None:
        """Call with each request in turn. Only what the history held counts against the view."""
        new = history[len(self._past) :]
        self._past += (message.document for message in new)
        shown = "\n".join(message.document for message in view)
        for message in new:
            if message.role != "assistant":  # a repeat that became a pointer still has its lines in view
                lines = map(str.strip, message.text.splitlines())
                self.whole.add(message.text in shown or all(line in shown for line in lines))
        for action in map(action_of, reply.calls):
            for path in action.paths:
                if self._was_said(name := "/".join(path.split("/")[-2:])):
                    self.paths.add(name in shown)
            for old, _ in action.edits:
                quoted = [line for line in map(str.strip, old.splitlines()) if len(line) >= _TELLING]
                if known := list(filter(self._was_said, quoted)):
                    self.edits.add(sum(line in shown for line in known) >= _ENOUGH * len(known))

    def _was_said(self, text: str) -> bool:
        return any(text in document for document in reversed(self._past))
