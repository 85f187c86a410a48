"""The notes that tell the model about rules, threads and earlier conversations, in a TOC or the newest message."""

from collections.abc import Sequence
from dataclasses import replace

from chapters.conversation.activity import newest_reply
from chapters.conversation.commands import without_commands
from chapters.conversation.identity import History
from chapters.features.steering import journal, ranges, turns
from chapters.features.steering.state import Fold, State, Thread
from chapters.store import chapters, lineage, links, rules
from chapters.store.database import Store
from chapters.window import quoting, toc, wording
from chapters.window.carry import selection
from chapters.window.carry.work import Work
from chapters.window.context import Brief, Context
from chapters.window.segmentation import new_chapters, one_line

RECEIVED = f"### {wording.RECEIVED}"

_LISTED = 12  # threads put down that the TOC names
_MESSAGES, _OPENING = 3, 160  # messages from outside that keep a line of their own, and the characters in it


def brief_for(store: Store, history: History, context: Context) -> Brief:
    state = turns.settled(journal.state_of(store, history), context.messages)
    put_down = [thread for thread in state.threads if thread.name != state.active][-_LISTED:]
    lines = [
        *(f"{wording.THREAD_PUT_DOWN} {thread_line(thread)}" for thread in put_down),
        active_thread(state, context),
    ]
    elsewhere = earlier_text(links.linked(store, history), context), received_text(store, history)
    folds = [effect for effect in journal.effects_since(store, history, 0) if isinstance(effect, Fold)]
    resting = {thread.name for thread in state.threads} - {state.active}
    return Brief(
        rules=rules_text(store, history),
        earlier="\n\n".join(filter(None, elsewhere)),
        threads="\n".join(filter(None, lines)),
        handoff=state.handoff,
        tags=tuple((thread.name, first, last) for thread in state.threads for first, last in thread.ranges),
        put_down=tuple(span for fold in folds if fold.thread in resting for span in fold.ranges),
    )


def rules_text(store: Store, history: History) -> str:
    return "\n".join(f"- ({rule.category}) {rule.text}" for rule in rules.in_force(store, history.scope.project))


def earlier_text(conversations: Sequence[str], context: Context) -> str:
    if not conversations:
        return ""
    return (
        f"This goes on from conversation {', '.join(conversations[:5])}, archived word for word. A search covers it, "
        f"and its refs take its id, as in {context.how_to_read(f'{conversations[0]}/m1')}."
    )


def received_text(store: Store, history: History) -> str:
    """Return the list of messages from outside that the model has answered. No chapter holds them."""
    deliveries = journal.deliveries(store, history)
    if not deliveries:
        return ""
    replied = newest_reply(without_commands(history.messages))
    received = [(at, each) for at, each in deliveries if at + 1 < replied]
    lines = [
        wording.PAST_MESSAGE.format(number=at, sender=each.sender, ref=each.artifact)
        + f"\n{quoting.quoted(one_line(each.text, _OPENING))}"
        for at, each in received[:_MESSAGES]
    ]
    older = [each.artifact for _, each in received[_MESSAGES:]]
    if older:
        lines.append(wording.OLDER_MESSAGES.format(count=f"{len(older):,}", refs=", ".join(older[:_MESSAGES])))
    return "\n".join([RECEIVED, *reversed(lines)]) if lines else ""


def thread_line(thread: Thread) -> str:
    where = ranges.written(thread.ranges[-6:])
    notes = [f"{label}: {one_line(text, 300)}" for label, text in (("why", thread.why), ("next", thread.next)) if text]
    return quoting.inline(" · ".join([thread.name + (f" ({thread.alias})" if thread.alias else ""), where, *notes]))


def active_thread(state: State, context: Context) -> str:
    """The active thread with its next step, and as much of the end of what `load` chose as the budget allows."""
    thread = state.find(state.active)
    if thread is None:
        return ""
    counter, tokens = context.counter, context.share(context.settings.recall_tokens, 0.15)
    quotes: list[str] = []
    chosen = sorted(ranges.numbers(state.quoted))
    for number in reversed(chosen):
        message = context.messages[number - 1]
        if message.omitted:
            continue
        text = (message if state.with_reasoning else message.but(reasoning="")).document
        start = counter.clip(text, max(40, min(tokens // 2, tokens * 3 // len(chosen))))
        quote = f"m{number} {message.role}:\n{quoting.quoted(start)}" + ("" if start == text else " […]")
        tokens -= counter.text(quote)
        if tokens < 0:
            quotes.append(wording.LEFT_OUT.format(number=number))
            break
        quotes.append(quote)
    heading = [wording.QUOTED_HISTORY] if quotes else []
    return "\n".join([f"{wording.ACTIVE_THREAD} {thread_line(thread)}", *heading, *reversed(quotes)])


def resumed(store: Store, conversation: str, context: Context) -> str:
    """The TOC that the earlier conversation would have if it continued now. This writes its last chapters."""
    old = lineage.load(store, conversation)
    there = replace(context, history=replace(old, messages=without_commands(old.messages)), attached=())
    there = replace(there, brief=Brief(handoff=journal.state_of(store, old).handoff))
    archived = new_chapters(chapters.along(store, old), len(old.messages), there)
    chapters.save(store, old, archived)
    carried = selection.choose(Work(there, len(old.messages) + 1), (), context.budget.room // 7)
    index = toc.index(archived, (), carried, context.budget.room // 10, there)
    return f"## {wording.RESUMED}\n{earlier_text([conversation], context)} The refs below are its own.\n\n{index}"
