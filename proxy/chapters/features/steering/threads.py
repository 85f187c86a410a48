"""The commands for threads. They edit which messages belong together, never the messages."""

import re

from chapters.errors import ChaptersError
from chapters.features.steering import notes, ranges, records
from chapters.features.steering.context import CommandContext
from chapters.features.steering.state import Effect, Fold, Notice, Outcome, Quote, State, Thread
from chapters.features.steering.turns import NAME
from chapters.recall.ranges import parse_messages
from chapters.window import wording
from chapters.window.segmentation import one_line

_MOST_LINES = 200
_LONGEST_NOTE = 300


def save(context: CommandContext, name: str, messages: str = "", **details: str) -> Outcome:
    thread = context.state.find(name) or _new(context.state, name)
    chosen = ranges.parse(messages, context.count) if messages else _unassigned_turns(context)
    if not (chosen or thread.ranges):
        raise ChaptersError("There is no finished turn to save. Name a range, such as m1-m8.")
    for first, last in chosen:
        context.require_whole_steps(first, last)
        if first <= context.open_request <= last:
            raise ChaptersError(
                f"m{first}-m{last} holds the request under way, m{context.open_request}, which must stay."
            )
    members = ranges.of(ranges.numbers(thread.ranges) | ranges.numbers(chosen))
    state = context.state.with_thread(thread, ranges=members, **_details(context.state, thread, details))
    if state.active == thread.name:
        state = state.but(active="", quoted=())
    folding = chosen if messages else members
    receipt = f"Saved {ranges.written(folding)} under {thread.name}; they leave the view with the next request."
    return _changed(state, receipt, Fold(thread.name, folding))


def load(
    context: CommandContext, name: str, messages: str = "", first: str = "", last: str = "", reasoning: str = ""
) -> Outcome:
    thread = context.state.thread(name)
    members = sorted(n for n in ranges.numbers(thread.ranges) if not context.masked.messages[n - 1].omitted)
    if messages:
        members = sorted(ranges.numbers(ranges.parse(messages, context.count)))
    if first or last:
        head, tail = _count("first", first), _count("last", last)
        members = members[:head] + members[max(0, len(members) - tail) :]
    if reasoning not in ("", "yes", "no"):
        raise ChaptersError("reasoning is yes or no.")
    state = context.state.but(active=thread.name, quoted=ranges.of(members), with_reasoning=reasoning == "yes")
    if context.asker == "tool":  # the model is waiting for it now
        return _changed(state, notes.active_thread(state, context.window_context))
    return _changed(state, f"Active thread: {notes.thread_line(thread)}\nIt is quoted with the next message.", Quote())


def scan(context: CommandContext, messages: str = "") -> Outcome:
    chosen = ranges.parse(messages, context.count) if messages else ((max(1, context.count - 39), context.count),)
    return _listing(context, sorted(ranges.numbers(chosen)))


def find(context: CommandContext, name: str) -> Outcome:
    return _listing(context, sorted(ranges.numbers(context.state.thread(name).ranges)))


def list_(context: CommandContext) -> Outcome:
    state = context.state
    lines = [
        *(("* " if each.name == state.active else "- ") + notes.thread_line(each) for each in state.threads),
        *(f"deleted, and `restore` brings it back: {notes.thread_line(each)}" for each in state.deleted),
    ]
    return Outcome("\n".join(lines) or "There are no threads. `save NAME` makes one.", _data(state))


def tag(context: CommandContext, name: str, messages: str, **details: str) -> Outcome:
    thread = context.state.find(name) or _new(context.state, name)
    members = ranges.of(ranges.numbers(thread.ranges + ranges.parse(messages, context.count)))
    state = context.state.with_thread(thread, ranges=members, **_details(context.state, thread, details))
    return _changed(state, f"{thread.name} is now {ranges.written(members)}.")


def untag(context: CommandContext, name: str, messages: str) -> Outcome:
    thread = context.state.thread(name)
    state = _without(context.state, thread, ranges.numbers(ranges.parse(messages, context.count)))
    return _changed(state, f"{thread.name} is now {ranges.written(state.thread(name).ranges)}.")


def retag(context: CommandContext, name: str, messages: str) -> Outcome:
    moved, state = ranges.numbers(ranges.parse(messages, context.count)), context.state
    thread = state.find(name) or _new(state, name)
    for other in state.threads:
        state = _without(state, other, moved)
    members = ranges.of(ranges.numbers(thread.ranges) | moved)
    return _changed(state.with_thread(thread, ranges=members), f"{thread.name} is now {ranges.written(members)}.")


def rename(context: CommandContext, name: str, new: str) -> Outcome:
    thread = context.state.thread(name)
    state = context.state.with_thread(thread, name=_new(context.state, new, instead_of=thread).name)
    if state.active != thread.name:
        return _changed(state, f"{thread.name} is now called {new}.")
    notice = Notice(wording.THREAD_RENAMED.format(old=thread.name, new=new), in_toc=True)
    return _changed(state.but(active=new), f"{thread.name} is now called {new}.", notice)


def delete(context: CommandContext, name: str) -> Outcome:
    thread, state = context.state.thread(name), context.state
    state = state.but(threads=tuple(each for each in state.threads if each != thread), deleted=(*state.deleted, thread))
    receipt = f"Deleted the thread {thread.name}, and none of its messages. `restore {thread.name}` brings it back."
    if state.active != thread.name:
        return _changed(state, receipt)
    return _changed(state.but(active="", quoted=()), receipt, Notice(wording.NO_THREAD, in_toc=True))


def restore(context: CommandContext, name: str) -> Outcome:
    thread = State(threads=context.state.deleted[::-1]).thread(name)
    _new(context.state, thread.name)
    state = context.state.with_thread(thread).but(
        deleted=tuple(each for each in context.state.deleted if each != thread)
    )
    return _changed(state, f"Restored {notes.thread_line(thread)}")


def _unassigned_turns(context: CommandContext) -> ranges.Ranges:
    """Return the finished turns since the last one that has a thread."""
    start = max((last for each in context.state.threads for _, last in each.ranges), default=0) + 1
    end = context.open_request - 1 if context.open_request else context.finished
    shown = [number for number in range(start, end + 1) if not context.masked.messages[number - 1].omitted]
    return ((shown[0], shown[-1]),) if shown else ()


def _new(state: State, name: str, instead_of: Thread | None = None) -> Thread:
    if not re.fullmatch(NAME, name) or parse_messages(name):
        raise ChaptersError(f"A thread's name is a word that starts with a letter and is no range, not {name[:64]!r}.")
    holder = state.find(name)
    if holder and holder != instead_of:
        raise ChaptersError(f"The thread {holder.name} already answers to {name!r}.")
    return Thread(name)


def _details(state: State, thread: Thread, given: dict[str, str]) -> dict[str, object]:
    for name, text in given.items():
        if len(text) > _LONGEST_NOTE:
            raise ChaptersError(f"{name} has {len(text):,} characters, and may have {_LONGEST_NOTE}.")
    if given.get("alias"):
        _new(state, given["alias"], instead_of=thread)
    keywords = tuple(filter(None, map(str.strip, re.split("[,\n]", given.get("keywords", "")))))
    return {**given, "keywords": keywords or thread.keywords}


def _without(state: State, thread: Thread, numbers: set[int]) -> State:
    return state.with_thread(thread, ranges=ranges.of(ranges.numbers(thread.ranges) - numbers))


def _count(name: str, text: str) -> int:
    if not re.fullmatch(r"[0-9]{0,9}", text):
        raise ChaptersError(f"{name} is a number of messages, not {text[:20]!r}.")
    return int(text or 0)


def _listing(context: CommandContext, numbers: list[int]) -> Outcome:
    in_view = {entry.number for entry in context.stored.entries if entry.form.is_the_message}
    numbered = ((number, context.masked.messages[number - 1]) for number in numbers)
    messages = [(number, message) for number, message in numbered if not message.omitted]
    rows = [
        {
            "message": number,
            "role": message.role,
            "where": "in view" if number in in_view or number > context.stored.length else "archived",
            "opening": one_line(message.document, 70),
        }
        for number, message in messages[:_MOST_LINES]
    ]
    lines = ["m{message} {role}, {where}: {opening}".format(**row) for row in rows]
    if len(messages) > len(rows):
        lines.append(f"The list goes on with `scan m{messages[len(rows)][0]}-m{numbers[-1]}`.")
    return Outcome("\n".join(lines) or "No messages.", {"messages": rows})


def _changed(state: State, receipt: str, *effects: Effect) -> Outcome:
    return Outcome(receipt, _data(state), state, effects, changes=True)


def _data(state: State) -> dict[str, object]:
    return {"active": state.active, "threads": tuple(map(records.thread_json, state.threads))}
