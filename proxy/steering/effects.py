"""Carrying out, on a request's view, what has been asked for since the request before."""

from collections.abc import Sequence

from proxy.archive import links
from proxy.archive.store import Store
from proxy.conversation.commands import OMITTED
from proxy.conversation.identity import History
from proxy.steering import journal, telling, turns
from proxy.steering.state import Effect, Fold, Notice, Quote, Resume
from proxy.window.context import Context
from proxy.window.folding import folded
from proxy.window.view import View

_COMPACTED = "[What the summary covers is archived word for word as conversation {0}; its refs look like {0}/m1.]"


def due(store: Store, history: History, view: View | None) -> list[Effect]:
    """The effects for a request whose history last had `view`. They need a new message to take effect at."""
    seen = view.length if view else 0
    if seen == len(history.messages) or not history.durable:
        return []
    # A view that already holds a reply was made before anything filed under the request that led to it.
    effects = journal.effects_since(
        store, history, seen - bool(seen and history.messages[seen - 1].role == "assistant")
    )
    if not seen and (text := telling.rules_text(store, history)):
        effects.insert(0, Notice(f"[Rules that the user has approved]\n{text}", in_toc=True))
    if links.link_if_compacted(store, history, seen + 1):
        effects += [Notice(_COMPACTED.format(earlier), in_toc=True) for earlier in links.linked(store, history)[:1]]
    return effects


def with_folds(view: View, effects: Sequence[Effect], context: Context) -> View:
    for fold in (effect for effect in effects if isinstance(effect, Fold)):
        for first, last in fold.ranges:
            view = folded(view, first, last, f"thread {fold.thread}", context)
    return view


def notes(store: Store, effects: Sequence[Effect], seen: int, continued: bool, context: Context) -> list[str]:
    """What goes into the newest message. A TOC made for this request already says some of it."""
    found = [] if continued else [m.text for m in context.messages[seen:] if m.role == OMITTED and m.text]
    for effect in effects:
        if isinstance(effect, Notice) and not (continued and effect.in_toc):
            found.append(effect.text)
        elif isinstance(effect, Resume) and effect.conversation in links.linked(store, context.history):
            found.append(telling.resumed(store, effect.conversation, context))
    if Quote() in effects and not continued:
        state = turns.settled(journal.state_of(store, context.history), context.messages)
        found.append(telling.active_thread(state, context))
    return found
