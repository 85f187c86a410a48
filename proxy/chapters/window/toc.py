"""The one user message that a continuation starts from.

The parts that only grow come first, so that the server's cache reaches into the next TOC as well. It ends with the
request that the steps after it answer.
"""

from collections.abc import Sequence
from itertools import takewhile

from chapters.codec import encode, sha256
from chapters.conversation import habits, own_words
from chapters.conversation.commands import instructions_in
from chapters.conversation.message import Message
from chapters.window import captions, quoting, wording
from chapters.window.carry.selection import Carried
from chapters.window.context import Context
from chapters.window.segmentation import one_line
from chapters.window.stubs import deferred
from chapters.window.view import Chapter, Entry, Form, View

TITLE = f"## {wording.TITLE}"
_LISTED = 16  # chapters that keep a line of their own
_FOLD = 8  # chapters fold this many at a time, so that most TOCs extend the one before
_FIRST_BLOCKS, _LATEST_BLOCKS = 4, 8  # of standing instructions


def kept_messages(cut: int, tokens: int, context: Context) -> list[Entry]:
    """The current request if it is among the messages up to `cut`, and a notice that the model has yet to answer."""
    messages = context.messages
    backwards = range(len(messages), 0, -1)
    request = next((number for number in backwards if _asks(messages[number - 1])), 0)
    unanswered = takewhile(lambda number: not messages[number - 1].from_model, backwards)
    notice = next((number for number in unanswered if messages[number - 1].in_user_role), 0)
    entries = []
    for number in sorted(number for number in {request, notice} if 0 < number <= cut):
        message = messages[number - 1]
        message = _without_framing(message, context.counter.message(message) <= tokens or number == notice)
        fits = context.counter.message(message) <= tokens
        entries.append(Entry(number, shown=message) if fits else deferred(number, message, tokens // 2, context))
        tokens = max(tokens - context.size(entries[-1:]), tokens // 4)
    return entries


def toc_entry(
    chapters: Sequence[Chapter], cut: int, kept: Sequence[Entry], carried: Carried, tokens: int, context: Context
) -> Entry:
    """The TOC for the messages up to `cut`. All but `kept` and `carried` stays within `tokens` if it can."""
    how = wording.HOW_WITH_TOOL if context.has_tool else wording.HOW_WITH_LINE
    opening = f"{TITLE}\n{wording.OPENING.format(conversation=context.history.conversation, how=how)}"
    opening += f"\n{wording.DO_NOT_GUESS}"
    body = index(chapters, kept, carried, tokens - context.counter.text(opening), context)
    media = tuple(media for entry in kept for media in entry.message(context.messages).media)
    artifacts = tuple(artifact for entry in kept for artifact in entry.artifacts)
    return Entry(cut, Form.TOC, Message("user", f"{opening}\n\n{body}", media=media), artifacts=artifacts)


def index(chapters: Sequence[Chapter], kept: Sequence[Entry], carried: Carried, tokens: int, context: Context) -> str:
    """The sections of a TOC. In `tokens`, chapters give way first and then standing instructions. Rules never do."""
    counter, brief = context.counter, context.brief
    handoff = f"{wording.HANDOFF}\n{quoting.unheaded(brief.handoff)}" if brief.handoff else ""
    tokens -= counter.text(brief.rules + brief.earlier + handoff) + 40
    shown = [(entry.number, entry.message(context.messages)) for entry in kept]
    in_view = "".join(entry.message(context.messages).text for entry in (*kept, *carried.trail.entries))
    archived = chapters[-1].last if chapters else 0
    standing = _standing(archived, in_view, tokens - 100, context)
    for_chapters = min(tokens - counter.text(standing), context.budget.room // 40 + 25)
    for_images = min(tokens - counter.text(standing) - for_chapters, context.budget.room // 20)
    images = captions.listed(archived, {*carried.trail.numbers, *dict(shown)}, for_images, context)
    sections = [
        brief.earlier,
        _section(wording.RULES, brief.rules),
        _section(wording.STANDING, standing),
        _section(wording.REQUESTS, carried.requests),
        _section(wording.SOURCES, carried.sources),
        _section(wording.CHAPTERS, _chapters(chapters, for_chapters, context)),
        _section(wording.IMAGES, images),
        _section(wording.THREADS, brief.threads),
        _section(wording.FINDINGS, carried.findings),
        _section(wording.STATUS, "\n".join(filter(None, (carried.status, handoff)))),
        _section(wording.IN_HAND, carried.files),
        _section(wording.LAST_STEP, carried.last_step),
        _section(wording.LAST_REPLY, carried.last_reply),
        *(_kept_section(number, message, context) for number, message in shown),
    ]
    return "\n\n".join(filter(None, sections))


def opening_digest(messages: Sequence[Message]) -> str:
    """A digest of the messages before the first reply, where harnesses put their instructions and renew them."""
    opening = takewhile(lambda message: not message.from_model, messages[:8])
    return sha256(encode("".join(message.text.strip()[:100_000] for message in opening)))[:16]


def is_outdated(view: View, messages: Sequence[Message]) -> bool:
    """Whether the view's TOC quotes instructions that the harness has since renewed."""
    return bool(view.gauge.opening) and view.gauge.opening != opening_digest(messages)


def chapter_line(chapter: Chapter, length: int = 1) -> str:
    """A chapter in one line. `length` multiplies how many of each kind of label it lists."""
    parts = f"c{chapter.number} m{chapter.first}-m{chapter.last}", chapter.title, chapter_summary(chapter, length)
    return quoting.inline(" · ".join(filter(None, parts)))


def chapter_summary(chapter: Chapter, length: int = 1) -> str:
    labels = {
        "changed": chapter.changed[: 4 * length],
        "read": chapter.read[: max(0, 2 * length - len(chapter.changed))],
        "ran": [one_line(command, 40 * length) for command in chapter.commands[:length]],
        "error": [one_line(error, 60 * length) for error in chapter.errors[:length]],
    }
    return chapter.summary or " · ".join(f"{name} {', '.join(items)}" for name, items in labels.items() if items)


def _without_framing(message: Message, with_attachments: bool) -> Message:
    """A message without the examples, wrappers and long reminders that the harness put around the user's words."""
    own, blocks = habits.split_injected(message.text)
    words = habits.request_in(message)
    if words and words != own and not (with_attachments and own_words.lacks_attachment(words)):
        return message.but(text=words)
    return message.but(text=own) if sum(map(len, blocks)) > 4000 else message


def _kept_section(number: int, message: Message, context: Context) -> str:
    if _asks(context.messages[number - 1]):
        return _section(f"{wording.CURRENT} (m{number})", message.text or " ")
    return _section(f"{wording.NOTICE} (m{number}, {wording.NOT_FROM_USER})", quoting.unheaded(message.text) or " ")


def _standing(cut: int, shown: str, tokens: int, context: Context) -> str:
    """Instructions that stay in force. The shortest have first claim, so that a listing cannot crowd out AGENTS.md."""
    found = {block: number for number, block in instructions_in(context.messages[:cut])}
    blocks = [item for item in found.items() if item[0] not in shown]
    del blocks[_FIRST_BLOCKS:-_LATEST_BLOCKS]
    quoted = {}
    for text, number in sorted(blocks, key=lambda item: len(item[0])):
        rest = wording.STILL_IN_FORCE.format(how=context.how_to_read(f"m{number}"))
        quoted[text] = text if context.counter.text(text) <= tokens else context.counter.clip(text, tokens // 2) + rest
        tokens -= context.counter.text(quoted[text])
    return quoting.unheaded("\n".join(quoted[text] for text, _ in blocks))  # reminders also carry files that were read


def _chapters(chapters: Sequence[Chapter], tokens: int, context: Context) -> str:
    """A line for each recent chapter. Files and errors are left to the status, which knows what is still true."""

    def line(chapter: Chapter) -> str:
        tags = (name for name, first, last in context.brief.tags if first <= chapter.last and last >= chapter.first)
        threads = (f"thread {name}" for name in dict.fromkeys(tags))
        parts = f"c{chapter.number} m{chapter.first}-m{chapter.last}", chapter.title, chapter.summary, *threads
        return quoting.inline(" · ".join(filter(None, parts))) + context.file(chapter.path)

    recent = list(map(line, chapters[-_LISTED:]))
    fitting = context.counter.take(recent[::-1], tokens - 25)
    folded = len(chapters) - len(fitting)
    rounded = -(-folded // _FOLD) * _FOLD
    if rounded < len(chapters) - 2:
        folded = rounded
    lines = recent[len(recent) - (len(chapters) - folded) :]
    if folded:
        span = f"c1-c{folded}" if folded > 1 else "c1"
        lines.insert(0, f"{span} m1-m{chapters[folded - 1].last} · {wording.EARLIER_CHAPTERS}")
    return "\n".join(lines)


def _asks(message: Message) -> bool:
    shows = message.in_user_role and bool(message.media) and not habits.is_output(message)
    return shows or (bool(habits.request_in(message)) and not habits.only_answers(message))


def _section(title: str, body: str) -> str:
    return f"### {title}\n{body}" if body else ""
