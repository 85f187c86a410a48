"""Decisions about a reply that the window ended: whether it did, and what the model is shown so that it can go on."""

from dataclasses import dataclass

from chapters.conversation.message import Message
from chapters.window import quoting, wording
from chapters.window.context import Context

_EDGE = 8  # tokens short of the window at which a server may stop
_TEXT_SHARE, _THOUGHT_SHARE = 0.3, 0.15  # of the room
_LAST_WORDS = 60  # characters


@dataclass(frozen=True)
class Allowance:
    """What a round may generate: the `room` that the window leaves, and what the harness still `allows`, if it said."""

    window: int
    room: int
    allows: int | None

    @property
    def limit(self) -> int:
        return min(self.room, self.allows or self.room)

    def is_used_up(self, prompt: int, generated: int) -> bool:
        """Whether a round ran into the window, or into the limit that it was sent with."""
        return prompt + generated >= self.window - _EDGE or (self.allows is not None and generated >= self.limit)

    def blames_window(self, prompt: int, generated: int | None) -> bool:
        """Whether a round that was cut short ended at the window, not at the harness's limit or the server's own."""
        if generated is None:
            return self.allows is None or self.room < self.allows
        return self.is_used_up(prompt, generated) and (self.allows is None or generated < self.allows)


def text_to_show(said: Message, context: Context) -> str:
    """Return as much of the end of an unfinished reply's text as leaves room for the rest."""
    if not said.text.strip():
        return ""
    end = context.counter.clip(said.text, int(context.budget.room * _TEXT_SHARE), keep="end")
    return end if end == said.text else _from_a_boundary(end)


def notice(said: Message, thought: str, context: Context) -> str:
    """Return what to tell a model whose reply stopped after `said`. `thought` is its reasoning in all rounds."""
    shown, parts = text_to_show(said, context), []
    if shown and shown != said.text:
        parts.append(wording.ONLY_THE_END.format(number=len(context.messages) + 1))
    if thought.strip() and not shown:
        # Templates drop the reasoning of a message that another follows, so it is quoted.
        end = context.counter.clip(thought, int(context.budget.room * _THOUGHT_SHARE), keep="end")
        quote = quoting.quoted(end if end == thought else f"… {_from_a_boundary(end)}")
        parts.append(wording.THOUGHT_SO_FAR.format(thought=quote))
    if said.calls:
        parts.append(wording.CALL_AGAIN.format(tool=quoting.inline(said.calls[-1].name)[:60]))
    elif not shown:
        parts.append(wording.GO_ON_THINKING)
    else:
        # Words that are said twice can be taken out, whereas a space that is lost at the join cannot be put back.
        words = shown if len(shown) <= _LAST_WORDS else _from_a_boundary(shown[-_LAST_WORDS:])
        return f"{wording.CUT_OFF.format(rest=' '.join([*parts, wording.GO_ON_WRITING]))}\n{quoting.inert(words)}"
    return wording.CUT_OFF.format(rest=" ".join(parts).replace("\n ", "\n"))


def _from_a_boundary(end: str) -> str:
    """Return the end of a text from its first whole line or word, unless that would lose most of it."""
    for separator in "\n ":
        rest = end.partition(separator)[2]
        if 2 * len(rest.strip()) > len(end):
            return rest
    return end
