"""The issues, specs, skills and reports that the agent fetched to learn its task."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from chapters.conversation import activity, habits, shell
from chapters.conversation.message import Message
from chapters.window import terminal, tidy, wording
from chapters.window.carry.text import names_in, prose_share, variety
from chapters.window.carry.work import Use, Work

_DOCUMENTS = ("", ".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc", ".org", ".feature")
_SUFFIXES = "|".join(map(re.escape, _DOCUMENTS[1:]))
_READS_A_DOCUMENT = re.compile(rf"\b(?:cat|head|tail|sed|nl)\b[^|;&]{{0,1000}}(?:{_SUFFIXES})\b")
FRAME = 30  # tokens of the call or the heading that goes with a source
_SHORTEST = 25  # tokens
_LEAST_PART = 200  # tokens of a source that are worth carrying when all of it does not fit
_HALF_LIFE = 120  # messages
_PROSE, _PROSE_IF_NAMED = 0.45, 0.2
_VARIED = 3.5
_NAMED = 3.0  # how much more a source is worth when the user's words led to it
_FINISHED = 0.05
_FAINTEST = 0.08


@dataclass(frozen=True)
class Source:
    """The `text` to carry of message `number`. `use` is the call that fetched it, if a call did."""

    number: int
    text: str
    use: Use | None
    worth: float


def choose(work: Work, tokens: int) -> list[Source]:
    """The sources that are most worth their size, within `tokens`, in the order in which they came."""
    chosen: list[Source] = []
    carried: set[str] = set()
    for source in sorted(_candidates(work), key=lambda each: -each.worth):
        lines = [line for line in map(str.strip, source.text.split("\n")) if len(line) > 20]
        if 3 * sum(line in carried for line in lines) > 2 * len(lines):
            continue  # fetched again, or part of one that is carried
        text = source.text
        if work.counter.text(text) > tokens:
            if tokens < _LEAST_PART or source.worth < 0.5:
                continue
            start = work.counter.clip(text, tokens - 15)
            text = f"{start.rpartition(chr(10))[0] or start}\n{wording.REST.format(number=source.number)}"
        tokens -= work.counter.text(text) + FRAME
        carried.update(lines)
        chosen.append(Source(source.number, text, source.use, source.worth))
    return sorted(chosen, key=lambda source: source.number)


def _candidates(work: Work) -> Iterator[Source]:
    asked = {name for _, words in work.requests[:3] + work.requests[-20:] for name in names_in(words)}
    commits = [
        (use.number, names_in(line))
        for use in work.uses
        if "commit" in use.action.command
        for line in activity.commits_in(use.result.text)
    ]
    for number, message in work.numbered():
        use = work.use_at.get(number)
        if message.from_model or message.weight < _SHORTEST or habits.request_in(message):
            continue
        if (use and not _may_be_a_source(use, work)) or (not use and habits.standing_instructions(message, True)):
            continue
        if not use and message.weight < 200:
            continue  # a short notice is news, and soon stale
        is_named = _is_named(use, asked) if use else _was_loaded(message)
        recency = work.recency(number, _HALF_LIFE)
        worth = _NAMED * max(recency, _FAINTEST) if is_named else recency
        if use and _is_finished(use, asked, commits):
            worth *= _FINISHED
        if worth < _FAINTEST:
            continue
        text = _text_of(message, use)
        share = prose_share(text)
        if share >= _PROSE_IF_NAMED and variety(text) >= _VARIED and (is_named or share >= _PROSE):
            yield Source(number, text, use, worth * (500 / max(message.weight, 500)) ** 0.25)


def _may_be_a_source(use: Use, work: Work) -> bool:
    """Not what came of changing files or running checks, nor a file of code, nor one that has changed since."""
    action = use.action
    if (
        action.changes
        or (use.failed and use.result.weight < 100)
        or habits.is_blanked(use.result)
        or habits.says_unchanged(use.result)
    ):
        return False
    if action.reads:
        return PurePosixPath(action.paths[0]).suffix.lower() in _DOCUMENTS and not work.is_outdated(use)
    programs = shell.programs_of(action.command)
    if action.command and not programs:  # it only looked at files, which is reading if it names a document
        return bool(_READS_A_DOCUMENT.search(action.command))
    return not (use.writes.paths or any(shell.is_check(words) or words[0] == "git" for words in programs))


def _is_named(use: Use, asked: set[str]) -> bool:
    """Whether a call asks for something that the user named. The name of a folder on the way does not count."""
    action = use.action
    subject = action.paths[0] if action.paths else action.command or use.call.arguments
    names = {part.rpartition("/")[2] for part in names_in(subject)}
    wanted = {name.rpartition("/")[2] for name in asked}
    return any(name in wanted or name.rpartition(".")[0] in wanted for name in names)


def _is_finished(use: Use, asked: set[str], commits: Sequence[tuple[int, set[str]]]) -> bool:
    """Whether later commits name every part of the task that a call fetched, as in "Add the form (proj-7.2)"."""
    parts = {name for name in names_in(use.action.command) - asked if name.rpartition(".")[0] in asked}
    return bool(parts) and parts <= {name for number, names in commits if number > use.number for name in names}


def _was_loaded(message: Message) -> bool:
    """Whether the harness added a long text by itself, as it does for a skill or a command's own prompt."""
    return message.weight > 300 and not habits.is_output(message)


def _text_of(message: Message, use: Use | None) -> str:
    return tidy.unnumbered(message.text) if use and use.action.reads else terminal.without_terminal_noise(message.text)
