"""Conversations that go on from another one without repeating its messages.

That happens when a harness compacts on its own, and when a user resumes. A link makes the earlier conversation
part of the later one's past, so it is made only on certain evidence, and only within one owner's conversations.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from chapters.conversation.identity import History
from chapters.store import compactions, lineage
from chapters.store.database import Store


def linked(store: Store, history: History) -> list[str]:
    """The ids of the conversations that this history goes on from, the most recent first."""
    rows = store.all(
        """SELECT l.key, l.earlier FROM conversations own JOIN links l ON l.root = own.root AND l.checked
        JOIN conversations earlier ON earlier.id = l.earlier WHERE own.id = ? ORDER BY earlier.updated DESC""",
        [history.conversation],
    )
    keys = set(history.keys) if rows else set()
    return list(dict.fromkeys(row["earlier"] for row in rows if row["key"] in keys))


def link(store: Store, history: History, number: int, earlier: str) -> None:
    """From message `number` on, `history` may recall `earlier`, and whatever that could."""
    with store.transaction_for(history.conversation) as connection:
        connection.execute(
            """INSERT INTO links SELECT :key, earlier, id, root, 1 FROM conversations,
                (SELECT :earlier AS earlier UNION SELECT earlier FROM links WHERE conversation = :earlier AND checked)
            WHERE id = :own AND earlier != :own AND earlier IN (SELECT id FROM conversations)
            ON CONFLICT DO UPDATE SET checked = 1""",
            {"key": history.keys[number - 1], "earlier": earlier, "own": history.conversation},
        )


def link_if_compacted(store: Store, history: History, system_prompt: str, first: int) -> bool:
    """Link a history whose messages from `first` on are a harness's compaction of another conversation."""
    found = compactions.find(store, history, system_prompt, first)
    if found:
        link(store, history, found.number, found.earlier)
    return found is not None


def check_stored(store: Store, resumed_at: Callable[[Store, bytes], Iterable[str]]) -> None:
    """Decide again on the links of format 1, which a paste could make. None of them is in force until then.

    `resumed_at` gives the conversations that a user resumed at the message with a given key.
    """
    oldest_first = """SELECT l.key, l.conversation, m.number FROM links l JOIN messages m ON m.key = l.key
        WHERE NOT l.checked GROUP BY l.key, l.conversation ORDER BY m.id"""
    for key, conversation, number in store.all(oldest_first):
        history = lineage.load(store, conversation)
        with store.transaction() as connection:
            if key in history.keys[number - 1 : number]:
                for earlier in [*resumed_at(store, key), *_compacted_at(store, history, number)]:
                    link(store, history, number, earlier)
            connection.execute(
                "DELETE FROM links WHERE (key, conversation) = (?, ?) AND NOT checked", [key, conversation]
            )


def _compacted_at(store: Store, history: History, number: int) -> list[str]:
    """Judge the request that first brought message `number`. Its view has that request's header and length."""
    query = "SELECT header, length FROM views WHERE conversation = ? AND length >= ? ORDER BY id LIMIT 1"
    view = store.one(query, [history.conversation, number])
    if view is None:
        return []
    sent = replace(history, messages=history.messages[: view["length"]], keys=history.keys[: view["length"]])
    system_prompt = compactions.system_prompt_of(store, view["header"])
    found = compactions.find(store, sent, system_prompt, number, only_recent=False)
    return [found.earlier] if found and found.number == number else []
