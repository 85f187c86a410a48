"""When llama.cpp needs a small extra prompt first, if a request is to find its cache. Nothing here does I/O.

Priming. Hybrid and sliding-window models rewind only to checkpoints, which are taken near the end of a prompt.
Reading the header by itself leaves one there, so that a continuation need not read the header again.

Nudging. A short side request that shares the system prompt takes the conversation's slot. The server saves the
conversation in memory, but then thinks the slot similar enough not to look for it. An unrelated prompt in between
makes it look.
"""

from dataclasses import dataclass

from chapters.conversation.message import PromptHeader

_WORTHWHILE = 1000  # tokens that either must stand to save
_SIMILAR = 400  # characters at the start of two system prompts


@dataclass(frozen=True)
class Visit:
    """A request of `tokens`, of which the header takes `header_tokens` and `cached` should be in the cache."""

    conversation: str
    header: PromptHeader
    header_tokens: int
    tokens: int
    cached: int
    continued: bool
    alone: bool


@dataclass
class Slots:
    last: Visit | None = None
    loses_header: bool = False
    nudging_helps: bool = True

    def needs_priming(self, visit: Visit) -> bool:
        is_first = not (visit.cached or visit.continued)
        return visit.header_tokens >= _WORTHWHILE and (is_first or (visit.continued and self.loses_header))

    def needs_nudge(self, visit: Visit) -> bool:
        last = self.last
        if not (last and self.nudging_helps and last.alone and visit.alone) or last.conversation == visit.conversation:
            return False
        one, other = last.header, visit.header
        similar = one.text[:_SIMILAR] == other.text[:_SIMILAR] or (bool(one.tools) and one.tools == other.tools)
        return similar and last.tokens < 2 * last.header_tokens and visit.cached >= last.header_tokens + _WORTHWHILE

    def learn(self, visit: Visit, nudged: bool, cached: int) -> None:
        if visit.continued and cached < visit.header_tokens / 2:
            self.loses_header = True
        if nudged and cached < visit.header_tokens + _WORTHWHILE / 2:
            self.nudging_helps = False  # the server keeps no prompts in memory
