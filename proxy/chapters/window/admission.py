"""How each new message will look in the view. This is decided once, before the message is ever prefilled."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from chapters import codec
from chapters.conversation import activity, habits
from chapters.conversation.activity import Action
from chapters.conversation.message import Message, ToolCall
from chapters.window import fitting, terminal, tidy, wording
from chapters.window.context import Context
from chapters.window.rereads import with_earlier_read
from chapters.window.stubs import SMALLEST_STUB, deferred
from chapters.window.view import Entry, Form, View

# Tokens that each way of shortening must save. Below these the model gets the output exactly as the tool gave it.
_WORTH_A_POINTER, _WORTH_A_GAP, _WORTH_RENUMBERING = 100, 250, 1200
_CAN_FIT = 0.9  # of the room


def admit(view: View, context: Context) -> View:
    """The view with the messages that the history has gained."""
    messages, room = context.messages, context.budget.room
    new = list(steps(messages, view.length + 1))
    if len(new) > 1 and sum(_least_size(message, context) for message in messages[view.length :]) > 2 * room:
        # A long history that is new to us. A continuation is certain, so only its last step is worth deciding.
        view = view.plus(*whole(messages, view.length + 1, new[-1][0] - 1))
    for first, last in steps(messages, view.length + 1):
        view = view.plus(*admit_step(view, first, last, _allowance(first, last, context), context))
    return replace(view, length=max(view.length, len(messages)))


def _allowance(first: int, last: int, context: Context) -> int:
    """The tokens for a new step. What the user sent may take more than the room, if the window has them."""
    usual = int(context.budget.room * _CAN_FIT)
    sent = sum(map(context.counter.message, filter(fitting.is_users, context.messages[first - 1 : last])))
    return max(usual, sent + usual // 8) if sent <= fitting.most_whole(context.budget) else usual


def whole(messages: Sequence[Message], first: int, last: int) -> list[Entry]:
    """Entries that defer nothing."""
    return [repaired(n, messages[n - 1]) for n in range(first, last + 1) if not messages[n - 1].omitted]


def _least_size(message: Message, context: Context) -> int:
    size = context.counter.message(message)
    return size if size < result_limit(context) else SMALLEST_STUB


def steps(messages: Sequence[Message], first: int) -> Iterator[tuple[int, int]]:
    """From `first` on, the range of each assistant message with all that follows before the next."""
    for number in range(first + 1, len(messages) + 2):
        if number > len(messages) or messages[number - 1].from_model:
            yield first, number - 1
            first = number


def result_limit(context: Context) -> int:
    return context.share(context.settings.result_tokens, 0.4)


def admit_step(view: View, first: int, last: int, allowance: int, context: Context) -> list[Entry]:
    """Entries for one step, within `allowance` tokens unless even their stubs are more."""
    entries: list[Entry] = []
    outputs: list[int] = []
    for number in range(first, last + 1):
        message = context.messages[number - 1]
        if message.omitted:
            continue
        if not habits.is_output(message) or habits.request_in(message):
            entries.append(repaired(number, message))
            continue
        entry, asked_again = _output(view.plus(*entries), number, context)
        if not asked_again:
            outputs.append(len(entries))
        entries.append(entry)

    stub = context.share(context.settings.stub_tokens, 0.1)
    step = context.share(int(context.settings.step_tokens * context.budget.roominess), 0.45)
    _defer_largest(entries, outputs, step, stub, context)
    _defer_largest(entries, range(len(entries)), allowance, allowance // 4, context)
    return entries


def _defer_largest(entries: list[Entry], among: Sequence[int], total: int, each: int, context: Context) -> None:
    """Defer the largest of `entries[among]` until together they fit in `total`."""
    sizes = {index: context.size([entries[index]]) for index in among}
    excess = sum(sizes.values()) - total
    each = max(SMALLEST_STUB, min(each, total // max(1, len(sizes))))
    # What the user wrote goes last.
    for index in sorted(sizes, key=lambda at: (_has_request(entries[at], context), -sizes[at])):
        if excess > 0 and sizes[index] > each:
            entry = entries[index]
            original = _original(entry, context)
            # Recall can give back text but not a picture, so as many pictures stay as fit.
            pictures = min(sizes[index] - excess, context.counter.image_tokens * len(original.media))
            entries[index] = deferred(entry.number, original, max(each, pictures), context)
            excess -= sizes[index] - context.size([entries[index]])


def _has_request(entry: Entry, context: Context) -> bool:
    return bool(habits.request_in(context.messages[entry.number - 1]))


def _original(entry: Entry, context: Context) -> Message:
    return repaired(entry.number, context.messages[entry.number - 1]).message(context.messages)


def repaired(number: int, message: Message) -> Entry:
    """llama.cpp fails on every request whose history has arguments that it cannot parse."""

    def repair(call: ToolCall) -> ToolCall:
        if call.values is None:
            return call.with_values(call.valid_values)
        return replace(call, arguments=codec.decode(codec.scrub(codec.encode(call.arguments))))

    calls = tuple(map(repair, message.calls))
    return Entry(number) if calls == message.calls else Entry(number, Form.TIDIED, message.but(calls=calls))


def _output(view: View, number: int, context: Context) -> tuple[Entry, bool]:
    """A tool's output, and whether the model has asked for it again after getting only a stub."""
    counter, message = context.counter, context.messages[number - 1]
    entry = Entry(number)
    use = _use_at(number, context)
    content = use and with_earlier_read(view, number, *use, result_limit(context) * 9 // 10, context)
    if content:
        message = message.but(text=content)
        entry = Entry(number, Form.TIDIED, message)
    size, limit = counter.message(message), result_limit(context)
    if size < min(_WORTH_A_POINTER, limit):
        return entry, False
    subject = _action_behind(number, context)
    if subject.reads:  # a file is read in order to be edited, so a large room lets more of it through
        limit = int(limit * context.budget.roominess)

    twins = [old for old in view.entries if old.form in _OF_THE_HISTORY and _same(old, message, context)]
    if shown := next((old for old in twins if old.form in (Form.WHOLE, Form.TIDIED)), None):
        pointer = wording.IDENTICAL.format(where=_describe(shown.number, context), number=shown.number)
        return Entry(number, Form.POINTER, message.but(text=pointer)), False
    if size < 3 * limit:
        entry = _tidied(entry, message, subject, view, context)
        size = context.size([entry])
    if any(old.form is Form.STUB for old in twins) and size <= context.budget.room * 0.7:
        return entry, True
    if size >= limit:
        tokens = context.share(context.settings.stub_tokens, 0.1)
        pictures = counter.image_tokens * len(message.media)
        return deferred(number, message, tokens + (pictures if pictures < limit else 0), context), False
    return entry, False


_OF_THE_HISTORY = Form.WHOLE, Form.TIDIED, Form.STUB


def _same(old: Entry, message: Message, context: Context) -> bool:
    earlier = context.messages[old.number - 1]
    return earlier.text == message.text and earlier.media == message.media and earlier.role == message.role


def _tidied(entry: Entry, message: Message, subject: Action, view: View, context: Context) -> Entry:
    counter, text, form = context.counter, message.text, Form.TIDIED

    # Output in the user's role is known only by its place. A person may have written it, so it takes much more.
    least = _WORTH_RENUMBERING if message.in_user_role else 0

    def saves(shorter: str, tokens: int) -> bool:
        return shorter != text and counter.text(text) - counter.text(shorter) >= max(tokens, least)

    # In a file, control characters are content.
    if not subject.paths and saves(quiet := terminal.without_terminal_noise(text), _WORTH_A_POINTER):
        text = f"{quiet}\n{wording.TERMINAL.format(number=entry.number)}"
    if counter.text(text) >= _WORTH_A_GAP:
        seen = list(_texts_about(subject, view, context))
        # Where line numbers have moved, the new ones are information, so it takes more to leave them out.
        for same_if, tokens in ((tidy.bare_lines, _WORTH_RENUMBERING), (tidy.as_they_are, _WORTH_A_GAP)):
            if seen and saves(fresh := tidy.without_repeats(text, seen, same_if), tokens):
                text, form = fresh, Form.POINTER
        if saves(thinned := tidy.with_fewer_numbers(text), _WORTH_RENUMBERING):
            text = thinned
    return entry if text == message.text else replace(entry, form=form, shown=message.but(text=text))


def _texts_about(subject: Action, view: View, context: Context) -> Iterator[tuple[str, str]]:
    """What the model can read of the same file or command, each with words that tell it where."""

    def same(action: Action) -> bool:
        return (action.paths, action.command) == (subject.paths, subject.command)

    for entry in view.entries:
        if entry.form in (Form.WHOLE, Form.TIDIED, Form.POINTER):
            message = entry.message(context.messages)
            sent = context.messages[entry.number - 1] if entry.number <= len(context.messages) else message
            if habits.is_output(sent) and same(_action_behind(entry.number, context)):
                yield f"{_describe(entry.number, context)} above (m{entry.number})", message.text
            for call in activity.calls_of(sent):
                if same(action := activity.action_of(call)):
                    yield from ((f"your {call.name} call above (m{entry.number})", new) for _, new in action.edits)


def _describe(number: int, context: Context) -> str:
    """The model sees no message numbers, so a pointer also names the call."""
    call = _call_of(number, context)
    if call is None:
        return "the output"
    action = activity.action_of(call)
    subject = " ".join((action.paths[0].rpartition("/")[2] if action.paths else action.command).split())[:60]
    return f"the result of {call.name} {subject}".rstrip()


def _action_behind(number: int, context: Context) -> Action:
    call = _call_of(number, context)
    return activity.action_of(call) if call else Action()


def _call_of(number: int, context: Context) -> ToolCall | None:
    use = _use_at(number, context)
    return use[0] if use else None


def _use_at(number: int, context: Context) -> tuple[ToolCall, Message] | None:
    """The call that a message answers, and its result. None also for a message that answers several."""
    messages = context.messages
    first = next((n for n in range(number - 1, 0, -1) if messages[n - 1].role != "tool"), number)
    uses = [(call, result) for at, call, result in activity.results(messages, first, number) if at == number]
    return uses[0] if len(uses) == 1 else None
