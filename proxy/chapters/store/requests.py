"""Questions that join the log of requests to conversations and views."""

from dataclasses import dataclass

from chapters import codec
from chapters.store.database import Store


@dataclass(frozen=True)
class RequestView:
    """The view that a request was sent, and the conversation that its messages are filed under now."""

    view: int
    added_tools: str
    conversation: str


@dataclass(frozen=True)
class CountedPrompt:
    """A request of `length` messages and `prompt` tokens. Its view has `admitted` messages, the last at `key`."""

    view: int
    prompt: int
    length: int
    key: bytes
    admitted: int


def view_of(store: Store, request: int) -> RequestView | None:
    """Return a request's view, if one is stored. Its messages may have moved to a branch since."""
    query = """SELECT view, added_tools, m.conversation FROM requests r JOIN views v ON v.id = view
        JOIN messages m USING (key) WHERE r.id = ?"""
    row = store.one(query, [request])
    return RequestView(**row) if row else None


def last_with_view(store: Store, conversation: str) -> int | None:
    """Return the id of a conversation's latest request whose view is stored."""
    query = "SELECT max(r.id) FROM requests r JOIN views v ON v.id = view WHERE r.conversation = ?"
    request: int | None = store.one(query, [conversation])[0]
    return request


def last_counted(store: Store, conversation: str, model: str) -> CountedPrompt | None:
    """Return a conversation's latest prompt to this model whose tokens the server counted."""
    query = """SELECT view, prompt, r.length, key, v.length AS admitted FROM requests r JOIN views v ON v.id = view
        WHERE r.conversation = ? AND model = ? AND prompt ORDER BY r.id DESC LIMIT 1"""
    row = store.one(query, [conversation, codec.printable(model)])
    return CountedPrompt(**row) if row else None


def first_with(store: Store, conversation: str, number: int) -> float | None:
    """Return when a conversation's message was first sent, which is unknown for one that was imported."""
    query = "SELECT time FROM requests WHERE conversation = ? AND length >= ? ORDER BY id LIMIT 1"
    row = store.one(query, [conversation, number])
    return float(row[0]) if row else None


def ids_from(store: Store, conversation: str, request: int, limit: int) -> list[int]:
    """Return the ids of a conversation's first `limit` requests from this one on."""
    query = "SELECT id FROM requests WHERE conversation = ? AND id >= ? ORDER BY id LIMIT ?"
    return [row[0] for row in store.all(query, [conversation, request, limit])]


def last_time(store: Store) -> float:
    """Return when a request last came or ended. A conversation all in chapters, with no request, was imported."""
    query = """SELECT max(
        coalesce((SELECT max(updated) FROM conversations c WHERE NOT EXISTS (SELECT 1 FROM chapters WHERE key = c.tip)
            OR EXISTS (SELECT 1 FROM requests WHERE conversation = c.id)), 0),
        coalesce((SELECT time + seconds FROM requests ORDER BY id DESC LIMIT 1), 0))"""
    return float(store.one(query)[0])


def last_model(store: Store) -> str | None:
    """Return the model of the latest request that succeeded."""
    row = store.one("SELECT model FROM requests WHERE status = 200 ORDER BY id DESC LIMIT 1")
    return str(row[0]) if row else None
