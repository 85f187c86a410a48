"""The reasons why a server reads again what it has read before, and what to do about each."""

from dataclasses import dataclass
from enum import StrEnum


class Cause(StrEnum):
    CONTINUATION = "continuation"
    FOLD = "fold"
    SYSTEM_PROMPT = "system_prompt"
    TOOLS = "tools"
    EDIT = "edit"
    EVICTED = "evicted"
    TEMPLATE = "template"
    RESTART = "restart"
    REWIND = "rewind"
    UNKNOWN = "unknown"


REMEDIES = {
    Cause.CONTINUATION: "a larger window makes these rarer, except those for speed",
    Cause.FOLD: "the later the messages that are put away, the less is read again",
    Cause.SYSTEM_PROMPT: "keep what changes out of the system prompt, and edit AGENTS.md between conversations",
    Cause.TOOLS: "keep the same tools, in the same order, for the whole conversation",
    Cause.EDIT: "if the edit was not yours, turn off the harness's pruning and compaction (see `chapters connect`)",
    Cause.EVICTED: "give the server a larger cache; for llama-server, -sps 0.5 or -np 1 -sps 0, with --cache-ram on",
    Cause.TEMPLATE: "use a template that leaves earlier turns alone; newer llama-server has --reasoning-preserve",
    Cause.RESTART: "if it did not restart, see that its prompt cache is on and that nothing else uses it",
    Cause.REWIND: "for a sliding-window model use --swa-full; a hybrid model rewinds only to its checkpoints",
    Cause.UNKNOWN: "`chapters doctor --probe` tests the server's cache",
}


@dataclass(frozen=True)
class Miss:
    """A cache miss. `detail` is fit for a log; `evidence` quotes what changed, so it is kept only in the store."""

    cause: Cause
    tokens: int
    seconds: float | None
    detail: str
    evidence: str = ""

    @property
    def remedy(self) -> str:
        return REMEDIES[self.cause]

    @property
    def cost(self) -> str:
        return f"{self.tokens:,} tokens" + ("" if self.seconds is None else f", {self.seconds:.1f}s")
