"""Applying the effects of steering commands to the next request's view."""

from collections.abc import Sequence

from msgspec import structs

from chapters.conversation.identity import History
from chapters.conversation.message import PromptHeader
from chapters.features.steering import folds, journal, turns
from chapters.features.steering.notes import RECEIVED, active_thread, received_text, resumed, rules_text
from chapters.features.steering.state import Delivery, Effect, Fold, Notice, Quote, Resume
from chapters.store import links
from chapters.store.database import Store
from chapters.window import quoting, wording
from chapters.window.context import Context
from chapters.window.view import View

_FROM = wording.MESSAGE_FROM.partition(" {")[0]


def due(store: Store, history: History, header: PromptHeader, view: View | None) -> list[Effect]:
    """Return the effects for a request whose history last had `view`. None is due until there is a new message."""
    seen = view.length if view else 0
    if seen == len(history.messages) or not history.durable:
        return []
    # A view that already holds a reply was made before anything filed under the request that led to it.
    ends_in_reply = seen > 0 and history.messages[seen - 1].role == "assistant"
    effects = journal.effects_since(store, history, seen - 1 if ends_in_reply else seen)
    rules = "" if seen else rules_text(store, history)
    if rules:
        effects.insert(0, Notice(f"{wording.APPROVED_RULES}\n{rules}", in_toc=True))
    if links.link_if_compacted(store, history, header.text, seen + 1):
        effects += [
            Notice(wording.COMPACTED.format(name=earlier), in_toc=True) for earlier in links.linked(store, history)[:1]
        ]
    spans = [span for effect in effects if isinstance(effect, Fold) for span in effect.ranges]
    if spans:
        standing = _standing(store, history)
        effects = [structs.replace(each, standing=standing) if isinstance(each, Fold) else each for each in effects]
        if view and any(wording.ACTIVE_THREAD in folds.text_within(view, *span, history.messages) for span in spans):
            effects.append(Quote())
    return effects


def with_folds(view: View, effects: Sequence[Effect], context: Context) -> View:
    for effect in effects:
        if isinstance(effect, Fold):
            view = folds.applied(view, effect, context)
    return view


def notes(store: Store, effects: Sequence[Effect], seen: int, continued: bool, context: Context) -> list[str]:
    """Return the notes for the newest message, without those that a TOC made for this request already has."""
    found = [] if continued else [m.text for m in context.messages[seen:] if m.omitted and m.text]
    for effect in effects:
        if isinstance(effect, Notice) and not (continued and effect.in_toc):
            found.append(effect.text)
        elif isinstance(effect, Delivery):
            found.append(f"{wording.MESSAGE_FROM.format(sender=effect.sender)}\n{quoting.quoted(effect.text)}")
        elif isinstance(effect, Resume) and effect.conversation in links.linked(store, context.history):
            found.append(resumed(store, effect.conversation, context))
    if Quote() in effects and not continued:
        state = turns.settled(journal.state_of(store, context.history), context.messages)
        found.append(active_thread(state, context))
    return found


def _standing(store: Store, history: History) -> tuple[tuple[str, str], ...]:
    """Return the notes that must outlive a fold, as `Fold.standing` holds them."""
    rules, received = rules_text(store, history), received_text(store, history)
    return (
        (wording.APPROVED_RULES, rules and f"{wording.APPROVED_RULES}\n{rules}"),
        *((f"{earlier}/m1", wording.LINKED.format(name=earlier)) for earlier in links.linked(store, history)),
        *((mark, received) for mark in (_FROM, RECEIVED)),
    )
