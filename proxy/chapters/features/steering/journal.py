"""The `steering` table: each command's outcome, filed under the message that its conversation had reached."""

from collections.abc import Iterator

from chapters import codec
from chapters.conversation.identity import History
from chapters.features.steering import records
from chapters.features.steering.state import Continue, Delivery, Effect, Outcome, Resume, State
from chapters.store import catalog
from chapters.store.database import Store


def state_of(store: Store, history: History) -> State:
    return next((outcome.state for _, outcome in _along(store, history, 0) if outcome.state), State())


def effects_since(store: Store, history: History, number: int) -> list[Effect]:
    """Return the effects filed from message `number` on, oldest first. Those at the last message are not due yet."""
    outcomes = [outcome for at, outcome in _along(store, history, number) if at < len(history.keys)]
    return [effect for outcome in reversed(outcomes) for effect in outcome.effects]


def deliveries(store: Store, history: History) -> list[tuple[int, Delivery]]:
    """The messages from outside, newest first, each with the number that the conversation had reached."""
    filed = _along(store, history, 0)
    return [(at, effect) for at, outcome in filed for effect in outcome.effects if isinstance(effect, Delivery)]


def chosen_chapter(store: Store, history: History, number: int) -> str | None:
    """Return the last chapter of the newest `continue` that was filed from message `number` on."""
    effects = (effect for _, outcome in _along(store, history, number) for effect in outcome.effects)
    return next((effect.chapter for effect in effects if isinstance(effect, Continue)), None)


def revision(store: Store) -> int:
    """Return a number that changes when an outcome is filed."""
    return int(store.one("SELECT coalesce(max(id), 0) FROM steering")[0])


def resumed_at(store: Store, key: bytes) -> list[str]:
    """The conversations that were resumed at the message with this key."""
    outcomes = (records.decode(row[0]) for row in store.all("SELECT outcome FROM steering WHERE key = ?", [key]))
    return [effect.conversation for outcome in outcomes for effect in outcome.effects if isinstance(effect, Resume)]


def earlier_outcome(store: Store, history: History, request: str) -> Outcome | None:
    """Return the outcome of the same command at the same message, if this one is a retry."""
    row = store.one("SELECT outcome FROM steering WHERE key = ? AND request = ?", [history.tip, _digest(request)])
    return records.decode(row["outcome"]) if row else None


def file(store: Store, conversation: str, outcome: Outcome, at: History | None = None, request: str = "") -> None:
    """Store an outcome under the last message of `at`, or else under the conversation's newest message."""
    with store.transaction_for(conversation) as connection:
        position = catalog.position(store, conversation)
        key, number = (at.tip, len(at.keys)) if at else (position.tip, position.length)
        values = [position.root, conversation, key, number, _digest(request), records.encode(outcome)]
        connection.execute("INSERT INTO steering VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)


def _along(store: Store, history: History, first: int) -> Iterator[tuple[int, Outcome]]:
    """Yield the outcomes filed along this history from message `first` on, newest first, with their numbers."""
    root = catalog.root_of(store, history.conversation)
    query = """SELECT key, number, outcome FROM steering
        WHERE root = ? AND number BETWEEN ? AND ? ORDER BY number DESC, id DESC"""
    for key, number, outcome in store.all(query, [root, first, len(history.keys)]):
        if history.keys[number - 1] == key:
            yield number, records.decode(outcome)


def _digest(request: str) -> str:
    return request and codec.sha256(codec.encode(request))
