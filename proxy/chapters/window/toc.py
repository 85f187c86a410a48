"""The one user message that a continuation starts from.

The parts that only grow come first, so that the server's cache reaches into the next TOC as well.
"""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from chapters.codec import encode, sha256
from chapters.conversation import activity, habits
from chapters.conversation.commands import instructions_in
from chapters.conversation.message import Message
from chapters.window import quoting
from chapters.window.context import RECALL_LINE, RECALL_TOOL, Context
from chapters.window.segmentation import failures, one_line
from chapters.window.stubs import deferred
from chapters.window.view import Chapter, Entry, Form, View

TITLE = "## Conversation TOC"
_LISTED = 16  # chapters that keep a line of their own
_FOLD = 8  # chapters fold this many at a time, so that most TOCs extend the one before
_SHORT_REQUEST = 400  # tokens of a past request that are quoted when they cannot all be whole
_RECENT = 12  # messages in which a failure still matters


def kept_messages(cut: int, tokens: int, context: Context) -> list[Entry]:
    """The current request, and any later notice from the harness, where the tail after `cut` lacks them."""
    messages = context.messages
    users = [number for number in range(len(messages), 0, -1) if messages[number - 1].in_user_role]
    request = next((number for number in users if _asks(messages[number - 1])), None)
    entries = []
    for number in sorted({number for number in (request, *users[:1]) if number and number <= cut}):
        message = messages[number - 1]
        own, blocks = habits.split_injected(message.text)
        if sum(map(len, blocks)) > 4000:
            message = message.but(text=own)
        fits = context.counter.message(message) <= tokens
        entries.append(Entry(number, shown=message) if fits else deferred(number, message, tokens // 2, context))
        tokens = max(tokens - context.size(entries[-1:]), tokens // 4)
    return entries


def toc_entry(
    chapters: Sequence[Chapter], cut: int, kept: Sequence[Entry], files: str, tokens: int, context: Context
) -> Entry:
    """The TOC for the messages up to `cut`. All but `kept` and `files` stays within `tokens` if it can."""
    opening = _opening(context)
    body = index(chapters, cut, kept, files, tokens - context.counter.text(opening), context)
    media = tuple(media for entry in kept for media in entry.message(context.messages).media)
    artifacts = tuple(artifact for entry in kept for artifact in entry.artifacts)
    return Entry(cut, Form.TOC, Message("user", f"{opening}\n\n{body}", media=media), artifacts=artifacts)


def index(
    chapters: Sequence[Chapter], cut: int, kept: Sequence[Entry], files: str, tokens: int, context: Context
) -> str:
    """Old chapters give way first, then past requests, then standing instructions. Rules and intent never do."""
    counter, brief = context.counter, context.brief
    flight = _in_flight(cut, tokens // 3, context)
    tokens -= counter.text(brief.rules + brief.earlier + flight) + 40
    shown = [(entry.number, entry.message(context.messages)) for entry in kept]
    standing = _standing(cut, "".join(message.text for _, message in shown), tokens - 100, context)
    tokens -= counter.text(standing)
    requests = _requests(cut, {entry.number for entry in kept}, tokens - min(tokens // 4, 200), context)
    sections = [
        brief.earlier,
        _section("Rules", brief.rules),
        _section("Standing instructions", standing),
        _section("User's requests (past)", requests),
        _section("Chapters", _chapters(chapters, tokens - counter.text(requests), context)),
        _section("Threads", brief.threads),
        _section("Files in hand", files),
        _section("In flight", flight),
        *(_kept_section(number, message, context) for number, message in shown),
    ]
    return "\n\n".join(filter(None, sections))


def opening_digest(messages: Sequence[Message]) -> str:
    """Harnesses renew the instructions that they put at the start. A TOC that quotes the old ones is out of date."""
    opening = takewhile(lambda message: not message.from_model, messages[:8])
    return sha256(encode("".join(message.text.strip()[:100_000] for message in opening)))[:16]


def is_outdated(view: View, messages: Sequence[Message]) -> bool:
    return bool(view.gauge.opening) and view.gauge.opening != opening_digest(messages)


def chapter_line(chapter: Chapter, length: int = 1) -> str:
    """A chapter in one line. `length` multiplies how many of each kind of label it lists."""
    parts = f"c{chapter.number} m{chapter.first}-m{chapter.last}", chapter.title, chapter_summary(chapter, length)
    return quoting.inline(" · ".join(filter(None, parts)))


def chapter_summary(chapter: Chapter, length: int = 1) -> str:
    labels = {
        "changed": map(_short_path, chapter.changed[: 4 * length]),
        "read": map(_short_path, chapter.read[: max(0, 2 * length - len(chapter.changed))]),
        "ran": (one_line(command, 40 * length) for command in chapter.commands[:length]),
        "error": (one_line(error, 60 * length) for error in chapter.errors[:length]),
    }
    listed = [f"{name} {text}" for name, items in labels.items() if (text := ", ".join(items))]
    return chapter.summary or " · ".join(listed)


def _opening(context: Context) -> str:
    if context.has_tool:
        how = f"{RECALL_TOOL} searches it (query) and opens any chapter (c3) or message (m41)."
    else:
        how = f"To see some of it, write a line such as `{RECALL_LINE} m41` or `{RECALL_LINE} some words`."
    return (
        f"{TITLE}\nThis continues conversation {context.history.conversation}, whose earlier part is archived word "
        f"for word. {how}\nIf you need a detail that is not shown, look it up or say so; do not guess."
    )


def _kept_section(number: int, message: Message, context: Context) -> str:
    if _asks(context.messages[number - 1]):
        return f"### Current request (m{number})\n{message.text}"
    return f"### Latest notice (m{number}, not from the user)\n{quoting.unheaded(message.text)}"


def _standing(cut: int, shown: str, tokens: int, context: Context) -> str:
    """The shortest have first claim on `tokens`, so that a long listing cannot crowd out an instruction file."""
    found = {block: number for number, block in instructions_in(context.messages[:cut])}
    newest = [item for item in found.items() if item[0] not in shown][-12:]
    quoted = {}
    for text, number in sorted(newest, key=lambda item: len(item[0])):
        rest = f"[… still in force; read the rest with {context.how_to_read(f'm{number}')}]"
        quoted[text] = text if context.counter.text(text) <= tokens else context.counter.clip(text, tokens // 2) + rest
        tokens -= context.counter.text(quoted[text])
    return quoting.unheaded("\n".join(quoted[text] for text, _ in newest))  # reminders also carry files that were read


def _requests(cut: int, kept: set[int], tokens: int, context: Context) -> str:
    """The user's words: all whole if they fit, else shortened, else the first and the latest with a reference."""
    counter = context.counter
    asked = [(number, habits.request_in(message)) for number, message in enumerate(context.messages[:cut], 1)]
    asked = [(number, words) for number, words in asked if words and number not in kept]

    def lines(requests: Iterable[tuple[int, str]], each: int) -> Iterable[str]:
        for number, words in requests:
            start = counter.clip(words, each)
            yield f"m{number}: {start}" + ("" if start == words else f"[… rest in m{number}]")

    for each in (tokens, min(tokens, _SHORT_REQUEST)):
        if len(whole := counter.take(lines(asked, each), tokens)) == len(asked):
            return "\n".join(whole)
    # The first request usually sets the task and its ground rules.
    first = counter.take(lines(asked[:1], tokens // 3), tokens // 2)
    rest = asked[len(first) :]
    latest = counter.take(
        lines(rest[::-1], min(tokens // 4, _SHORT_REQUEST)), tokens - counter.text("".join(first)) - 40
    )
    folded = [f"m{number}" for number, _ in rest[: len(rest) - len(latest)]]
    where = ", ".join(folded) if len(folded) <= 6 else f"{len(folded)} more within {folded[0]}-{folded[-1]}"
    return "\n".join([*first, *([f"[archived: {where}]"] if folded else []), *latest[::-1]])


def _chapters(chapters: Sequence[Chapter], tokens: int, context: Context) -> str:
    def line(chapter: Chapter) -> str:
        tags = (name for name, first, last in context.brief.tags if first <= chapter.last and last >= chapter.first)
        threads = "".join(f" · thread {name}" for name in dict.fromkeys(tags))
        return chapter_line(chapter) + threads + context.file(chapter.path)

    recent = list(map(line, chapters[-_LISTED:]))
    folded = len(chapters) - len(context.counter.take(recent[::-1], tokens - 25))
    if folded and (rounded := -(-folded // _FOLD) * _FOLD) < len(chapters) - 2:
        folded = rounded
    lines = recent[len(recent) - (len(chapters) - folded) :]
    if folded:
        span = f"c1-c{folded}" if folded > 1 else "c1"
        lines.insert(0, f"{span} m1-m{chapters[folded - 1].last} · earlier chapters; recall the range to list them")
    return "\n".join(lines)


def _in_flight(cut: int, tokens: int, context: Context) -> str:
    """An index keeps the past but not the intent. Without this, models drift after a few continuations."""
    messages, clip = context.messages, context.counter.clip
    backwards = range(len(messages), 0, -1)
    plans = ((n, plan) for n in backwards for call in messages[n - 1].calls if (plan := activity.plan_in(call)))
    said = ((n, messages[n - 1].text.strip()) for n in backwards if messages[n - 1].from_model)
    failed = list(failures(messages, max(1, len(messages) - _RECENT), len(messages)))
    notes = [f"Handoff note:\n{quoting.unheaded(context.brief.handoff)}"] if context.brief.handoff else []
    if (latest := next(plans, None)) and latest[0] < activity.newest_reply(messages):
        notes.append(f"Your latest plan (m{latest[0]}):\n{quoting.quoted(clip(latest[1], min(tokens // 2, 500)))}")
    if (intent := next((item for item in said if item[1]), None)) and intent[0] <= cut:
        words = clip(intent[1], min(tokens // 3, 120), keep="end")
        notes.append(f"You last said (m{intent[0]}):\n{quoting.quoted(words if words == intent[1] else '…' + words)}")
    if failed and failed[-1][0] < activity.newest_reply(messages):
        notes.append(f"Last failure (m{failed[-1][0]}):\n{quoting.quoted(clip(failed[-1][1], min(tokens // 6, 60)))}")
    return "\n".join(notes)


def _asks(message: Message) -> bool:
    shows = message.in_user_role and bool(message.media) and not habits.is_output(message)
    return shows or bool(habits.request_in(message))


def _section(title: str, body: str) -> str:
    return f"### {title}\n{body}" if body else ""


def _short_path(path: str) -> str:
    return "/".join(path.replace("\\", "/").split("/")[-2:])
