"""The steps that follow the TOC. A model goes on from the pattern of its own conversation, so these are real steps.

A call is shown whole or its step is left out. Results are cut down to the lines that the model went on to use.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from chapters.conversation import activity, habits, shell
from chapters.conversation.message import Message
from chapters.window import captions, terminal, wording
from chapters.window.admission import repaired
from chapters.window.carry.text import terms_of
from chapters.window.carry.work import Work
from chapters.window.view import Artifact, Entry, Form

_MOST_MISSED = 6  # steps in a row that do not fit, after which the trail ends
_SHORTEST = 45  # tokens of a result that are always shown
_USERS = 6  # replies after a result in which its use is looked for
_ANSWERED_REPLY = 400  # tokens of the reply that the current request answers
_LONGEST_LINE = 200  # characters
_SEARCHED = 100_000  # characters of a result


@dataclass(frozen=True)
class Trail:
    """`entries` are whole steps. They show every request from message `start` on, and cost `tokens`."""

    entries: Sequence[Entry]
    start: int
    tokens: int

    @property
    def numbers(self) -> set[int]:
        return {entry.number for entry in self.entries}

    @property
    def whole(self) -> set[int]:
        """The messages whose text is all there."""
        return {entry.number for entry in self.entries if entry.form is not Form.PREVIEW}


def recent_steps(work: Work, tokens: int, sources: Mapping[int, str], kept: Collection[int]) -> Trail:
    """As many of the latest steps as fit in `tokens`. `sources` are results whose text is paid for already.

    The TOC shows those of the `kept` messages that the steps do not.
    """
    each = tokens // 20
    largest = max(tokens // 2, 3 * _SHORTEST)  # one large call must not take the place of many steps
    entries: list[Entry] = []
    start, left, missed = work.newest, tokens, 0
    for numbers in _steps_backwards(work):
        messages = [work.messages[number - 1] for number in numbers]
        if any(message.role == "system" for message in messages) or not all(map(work.may_carry, numbers)):
            break
        if any(number in kept and work.messages[number - 1].media for number in numbers):
            break  # a step would only name the images
        step = step_entries(work, numbers, each, sources)
        size = work.context.size(entry for entry in step if entry.number not in sources)
        asks = any(map(habits.request_in, messages))
        if size <= min(left, largest):
            entries[:0] = step
            start, left, missed = numbers[0], left - size, 0
        elif asks or missed == _MOST_MISSED:
            break
        else:
            missed += 1
    return Trail(entries, start, tokens - left)


def step_entries(work: Work, numbers: Sequence[int], each: int, sources: Mapping[int, str]) -> list[Entry]:
    """One step, with each of its results in about `each` tokens."""
    return [_entry(work, number, max(each, _SHORTEST), sources) for number in numbers]


def step_at(work: Work, reply: int) -> list[int]:
    """The numbers of a reply and of all that follows it before the next."""
    following = range(reply + 1, work.newest)
    end = next((number for number in following if work.messages[number - 1].from_model), work.newest)
    answers = [number for number in range(reply + 1, end) if not work.messages[number - 1].omitted]
    # The harness's notices were news at the time, so those at either end go. One stays where the reply would be left
    # unanswered, and so do those in the middle, or messages would meet in an order that the harness never sent.
    lasting = [index for index, number in enumerate(answers) if _is_lasting(work, number, reply)]
    return [reply, *(answers[lasting[0] : lasting[-1] + 1] if lasting else answers[:1])]


def with_gaps_marked(entries: Sequence[Entry], work: Work) -> list[Entry]:
    """Say where steps are missing, or the work that they did would look undone."""
    marked = list(entries)
    for index, entry in enumerate(entries):
        following = entries[index + 1].number if index + 1 < len(entries) else work.newest
        first = next((n for n in range(entry.number + 1, following) if work.messages[n - 1].from_model), 0)
        if first:
            message = entry.message(work.messages)
            text = f"{message.text}\n{wording.STEPS_LEFT_OUT.format(first=first, last=following - 1)}"
            form = Form.TIDIED if entry.form is Form.WHOLE else entry.form
            marked[index] = replace(entry, form=form, shown=message.but(text=text))
    return marked


def _is_lasting(work: Work, number: int, reply: int) -> bool:
    """Whether a message is a request or an answer to the reply, and not the harness's news."""
    message = work.messages[number - 1]
    answers = number in work.use_at or (number == reply + 1 and habits.is_output(message))
    return bool(answers or not message.in_user_role or habits.request_in(message) or message.media)


def _steps_backwards(work: Work) -> Iterator[list[int]]:
    for number in range(work.newest - 1, max(work.put_away, 1), -1):
        if work.messages[number - 1].from_model:
            yield step_at(work, number)


def _entry(work: Work, number: int, each: int, sources: Mapping[int, str]) -> Entry:
    message = repaired(number, work.messages[number - 1]).message(work.messages)
    if number in sources:
        text = sources[number]
    elif habits.request_in(message):
        text = message.text
    elif message.from_model:
        text = _reply_text(work, number, each)
    else:
        text = _result_text(work, number, each)
    is_whole = text == message.text and not message.media
    if is_whole and not message.reasoning:
        return repaired(number, work.messages[number - 1])
    handles = (captions.handle(media, work.context.brief.captions) for media in message.media)
    shown = message.but(text="\n".join([text, *handles]), reasoning="", media=())
    pictures = tuple(Artifact(number, media) for media in message.media)
    return Entry(number, Form.TIDIED if is_whole else Form.PREVIEW, shown, artifacts=pictures)


def _reply_text(work: Work, number: int, each: int) -> str:
    """A reply's words. In a text protocol they hold its calls, and are then never cut."""
    message = work.messages[number - 1]
    is_answered = bool(work.requests) and work.requests[-1][0] == number + 1
    tokens = max(4 * each, _ANSWERED_REPLY if is_answered else 0)
    is_acted_on = number < len(work.messages) and habits.is_output(work.messages[number])
    acts_in_text = not message.calls and (is_acted_on or bool(activity.calls_of(message)))
    return message.text if acts_in_text else work.shortened(message.text, number, tokens)


def _result_text(work: Work, number: int, tokens: int) -> str:
    text, use = work.messages[number - 1].text, work.use_at.get(number)
    if use and work.is_outdated(use):
        return wording.OUTDATED.format(number=number)
    if use and use.failed:  # and not overtaken, so it may be what the agent is working on
        tokens *= 3
    if work.counter.text(text) <= tokens + 10:
        return text
    sample = text if len(text) <= _SEARCHED else f"{text[: _SEARCHED // 2]}\n{text[-_SEARCHED // 2 :]}"
    is_file = bool(use and use.action.paths)
    lines = (sample if is_file else terminal.without_terminal_noise(sample)).strip("\n").rstrip().split("\n")
    only_looked = is_file or bool(use and use.action.command and not shell.programs_of(use.action.command))
    chosen: dict[int, str] = {}
    for index in _best_lines(work, number, lines, only_looked, fill=tokens > 3 * _SHORTEST):
        line = lines[index] if len(lines[index]) <= _LONGEST_LINE else f"{lines[index][:_LONGEST_LINE]}…"
        size = 0 if index in chosen else work.counter.text(line) + 1
        if size > tokens and chosen:
            break
        chosen[index], tokens = line, tokens - size
    shown = [f"…\n{chosen[at]}" if at and at - 1 not in chosen else chosen[at] for at in sorted(chosen)]
    # The marker comes first. A small model that sees results end in one takes a whole result for something else.
    return "\n".join([wording.SHORTENED.format(number=number), *shown])


def _best_lines(work: Work, number: int, lines: list[str], only_looked: bool, fill: bool) -> Iterator[int]:
    """Indexes, the best first: how a command ended, then the lines that were used, then the start."""
    used = _used_lines(work, number, lines)
    if not only_looked:
        yield from range(len(lines) - 1, max(len(lines) - 3, -1), -1)
        yield from (line - 1 for line, _ in islice(activity.error_lines("\n".join(lines)), 4))
    yield 0
    yield from used
    if used:  # shown only lines that it copied, a model concludes that it copies everything
        yield from range(max(used) + 1, min(max(used) + 3, len(lines)))
    if fill or not used:
        for step in range(1, len(lines)):
            yield from (step,) if only_looked else (len(lines) - 1 - step, step)


def _used_lines(work: Work, number: int, lines: list[str]) -> list[int]:
    """The lines with a term that few other lines have, and that the model took up in its next replies."""
    replies = (message for message in islice(work.messages, number, number + 100) if message.from_model)
    use = work.use_at.get(number)
    taken_up = terms_of("\n".join(map(_said, islice(replies, _USERS)))) - terms_of(use.call.arguments if use else "")
    shared = [terms_of(line) & taken_up for line in lines]
    counts = Counter(term for terms in shared for term in terms)
    rare = [sum(counts[term] <= 2 for term in terms) for terms in shared]
    return sorted((index for index, count in enumerate(rare) if count), key=lambda index: -rare[index])


def _said(message: Message) -> str:
    return "\n".join([message.text[:4000], *(call.readable()[:4000] for call in message.calls)])
