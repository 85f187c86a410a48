"""Why did the cache miss? Two prompts and the server's counts in, the causes out.

What should have been cached is the earlier prompt. If the new one departs from it, that explains the loss from the
point of departure on. Whatever was lost before that point, or lost although nothing changed, is the server's doing,
and is judged by how much the server did keep and by what else it was asked in between.
"""

from dataclasses import dataclass
from itertools import zip_longest
from os.path import commonprefix

from chapters import codec
from chapters.conversation.message import PromptHeader
from chapters.usage.miss import Cause, Miss
from chapters.usage.trace import Trace, common_keys, shared
from chapters.window.view import Form

NOISE = 64  # tokens: a template's opening of the reply
_ESTIMATE_ERROR = 0.25  # how far an estimate of part of a prompt may be out
_QUOTED = 160  # characters of a changed line

Explanation = tuple[Cause, str, str]  # a cause, with its detail and its evidence


@dataclass(frozen=True)
class Meanwhile:
    """What happened between two prompts."""

    rival: str = ""  # another conversation that used the server
    outage: bool = False  # the server was found down
    warmed: bool = False  # the proxy continued between turns, and had the server prefill the new view


def diagnose(
    earlier: Trace, now: Trace, cached: int, prefill: float | None, meanwhile: Meanwhile, block: int = 0
) -> list[Miss]:
    """Return the misses between two prompts. `prefill` is the time that the server took over what was not cached.

    A server that caches whole blocks is not to blame for the loss of less than a `block`.
    """

    def miss(explanation: Explanation, tokens: int) -> Miss:
        seconds = None if prefill is None else prefill * tokens / (now.tokens - cached)
        return Miss(explanation[0], tokens, seconds, explanation[1], codec.printable(explanation[2]))

    same = shared(earlier.messages, now.messages)
    change = _change(earlier, now, same)
    new = _new_tokens(earlier, now) if change else 0
    expected = min(earlier.tokens, now.tokens - new)
    if expected - cached <= NOISE + new * _ESTIMATE_ERROR * meanwhile.warmed:
        return []
    if not change:
        if expected - cached <= NOISE + block:
            return []
        rewound = same < len(earlier.messages)
        explanation = _rerendered(earlier, now, cached, meanwhile) or _lost(cached, rewound, meanwhile)
        return [miss(explanation, expected - cached)]
    # Templates order the parts of a header as they please, so none of one that changed is sure to survive.
    intact = 0 if change[0] in (Cause.SYSTEM_PROMPT, Cause.TOOLS) else min(now.tokens_before(same), expected)
    if cached >= intact * (1 - 2 * _ESTIMATE_ERROR) - NOISE - block:
        return [miss(change, expected - cached)]
    costs = (change, expected - intact), (_lost(cached, True, meanwhile), intact - cached)
    return [miss(explanation, tokens) for explanation, tokens in costs if tokens]


def _change(earlier: Trace, now: Trace, same: int) -> Explanation | None:
    """The first way in which the prompt is not the earlier one with more at its end."""
    if earlier.hidden_tools != now.hidden_tools and earlier.header.tools == now.header.tools:
        return Cause.TOOLS, "the proxy withdrew its own tools, or offered them again", ""
    if now.archived > earlier.archived:  # a header that was being kept back changes now too, at no further cost
        return Cause.CONTINUATION, f"a continuation archived up to m{now.archived}", ""
    if earlier.header.text != now.header.text:
        return _changed_line(earlier.header.text, now.header.text)
    changed_tool = _changed_tools(earlier.header, now.header) if earlier.header.tools != now.header.tools else None
    if changed_tool:
        return changed_tool
    if same == min(len(earlier.messages), len(now.messages)):
        return None
    before, entry = earlier.entries[same], now.entries[same]
    if not (before and entry):
        return Cause.EDIT, "the harness changed or moved the files that it attaches", ""
    edited = common_keys(earlier.keys, now.keys) + 1
    if edited <= earlier.archived:  # it lies behind the TOC
        return Cause.EDIT, f"the harness edited m{edited}", ""
    if entry.form is Form.TOC:
        return Cause.CONTINUATION, "a continuation rewrote the table of contents", ""
    if edited > len(earlier.keys) and (entry.form is Form.FOLD or entry.note != before.note):
        return Cause.FOLD, "messages were put away under a thread", ""
    if edited > len(earlier.keys) and before.number <= now.archived:
        return Cause.CONTINUATION, "a continuation carried other steps than the last", ""
    return Cause.EDIT, f"the harness edited m{entry.number}", ""


def _changed_line(before: str, after: str) -> Explanation:
    pairs = enumerate(zip_longest(before.split("\n"), after.split("\n")), 1)
    number, (old, new) = next((number, pair) for number, pair in pairs if pair[0] != pair[1])
    return Cause.SYSTEM_PROMPT, f"the system prompt changed at line {number}", _contrast(old or "", new or "")


def _changed_tools(before: PromptHeader, after: PromptHeader) -> Explanation | None:
    """Return the first change to the tools, or None if it is only in their spacing, which no template shows."""
    olds, news = ([codec.dumps(codec.loads(tool)).decode() for tool in header.tools] for header in (before, after))
    for number, (old, new) in enumerate(zip_longest(olds, news, fillvalue=""), 1):
        if old != new:
            how = "changed" if old and new else "was added" if new else "was removed"
            return Cause.TOOLS, f"tool {number} {how}", _contrast(old, new)
    return None


def _contrast(old: str, new: str) -> str:
    start = max(0, len(commonprefix([old, new])) - _QUOTED // 2)  # noqa: RUF071
    quoted = ((sign, text[start : start + _QUOTED]) for sign, text in (("-", old), ("+", new)) if text)
    return "\n".join(f"{sign} {'…' * bool(start)}{text}" for sign, text in quoted)


def _new_tokens(earlier: Trace, now: Trace) -> int:
    """Return the tokens that the server had to read in any case."""
    pairs = zip(now.messages, now.entries, strict=True)
    new = (m.weight for m, entry in pairs if entry and entry.number > max(len(earlier.keys), now.archived))
    return round(sum(new) * now.scale)


def _rerendered(earlier: Trace, now: Trace, cached: int, meanwhile: Meanwhile) -> Explanation | None:
    """Explain a loss by the template, since many write the turn before a new user message differently."""
    if not cached or not any(message.role == "user" for message in now.messages[len(earlier.messages) :]):
        return None
    if meanwhile.rival and cached <= now.tokens_before(0) * (1 + _ESTIMATE_ERROR):
        return None  # a rival with the same system prompt leaves just as much
    turn = max((at for at, message in enumerate(earlier.messages) if message.role == "user"), default=0)
    start = earlier.tokens_before(turn)
    if any(message.reasoning for message in earlier.messages[turn:]) and cached >= start * (1 - 2 * _ESTIMATE_ERROR):
        return Cause.TEMPLATE, "the template dropped the reasoning of the turn before", ""
    tools = earlier.weights["tools"] * earlier.scale
    if tools and not meanwhile.rival and abs(start - tools - cached) <= max(tools / 2, cached * _ESTIMATE_ERROR):
        return Cause.TEMPLATE, "the template rewrote the turn before, as those that move the tool list do", ""
    return None


def _lost(cached: int, rewound: bool, meanwhile: Meanwhile) -> Explanation:
    """Why the server no longer had tokens that had not changed."""
    if meanwhile.outage:
        return Cause.RESTART, "the server restarted", ""
    if meanwhile.rival:
        return Cause.EVICTED, f"conversation {meanwhile.rival} took the slot", ""
    if rewound:
        return Cause.REWIND, "the server cannot rewind this model" + ("" if cached else ", or it restarted"), ""
    if not cached:
        return Cause.RESTART, "the server's cache was empty, as after a restart", ""
    return Cause.UNKNOWN, "the cause is unknown", ""
