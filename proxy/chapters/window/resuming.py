"""Decisions about a reply that the window ended: whether it did, and what the model is shown so that it can go on."""

from dataclasses import dataclass

from chapters.conversation.message import Message
from chapters.window import quoting, wording
from chapters.window.context import Context

_EDGE = 8  # tokens short of the window at which a server may stop
_TEXT_SHARE, _THOUGHT_SHARE = 0.2, 0.15  # of the room, which about halves once a reply has been cut off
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


def notice(said: Message, context: Context) -> str:
    """Return what to tell a model whose reply stopped after `said`, which has the text and reasoning of all rounds."""
    text, thought, so_far = said.text.rstrip(), said.reasoning.strip(), ""
    if text:
        end = _end_of(text, _TEXT_SHARE, context)
        template = wording.WRITTEN_SO_FAR if end == text else wording.WRITTEN_LAST
        so_far = template.format(text=quoting.fenced(quoting.inert(end)))
    elif thought:
        end = _end_of(thought, _THOUGHT_SHARE, context)
        so_far = wording.THOUGHT_SO_FAR.format(thought=quoting.quoted(end if end == thought else f"… {end}"))
    if said.calls:
        next_step = wording.CALL_AGAIN.format(tool=quoting.inline(said.calls[-1].name)[:60])
    elif text:
        # Words that are said twice can be taken out, whereas a space that is lost at the join cannot be put back.
        words = text if len(text) <= _LAST_WORDS else _from_a_boundary(text[-_LAST_WORDS:])
        next_step = wording.GO_ON_WRITING.format(words=quoting.inert(words))
    else:
        next_step = wording.GO_ON_THINKING
    return wording.CUT_OFF.format(rest=so_far + next_step)


def _end_of(text: str, share: float, context: Context) -> str:
    end = context.counter.clip(text, int(context.budget.room * share), keep="end")
    return end if end == text else _from_a_boundary(end)


def _from_a_boundary(end: str) -> str:
    """Return the end of a text from its first whole line or word, unless that would lose most of it."""
    for separator in "\n ":
        rest = end.partition(separator)[2]
        if 2 * len(rest.strip()) > len(end):
            return rest
    return end
