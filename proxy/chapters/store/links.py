"""Conversations that go on from another one without repeating its messages.

That happens when a harness compacts on its own, and when a user resumes. A link makes the earlier conversation
part of the later one's past, so it is made only on certain evidence, and only within one owner's conversations.
"""

import json
import re
from collections.abc import Sequence, Set

from chapters import codec
from chapters.conversation.identity import History
from chapters.conversation.message import Message
from chapters.store.database import Store

_ASKS_FOR_SUMMARY = re.compile(r"summar|compact|state_snapshot|checkpoint", re.I)
_ENDS = 8000  # characters at each end of a message where a harness puts its instruction
_LEAST_SUMMARY = 120  # characters


def linked(store: Store, history: History) -> list[str]:
    """The ids of the conversations that this history goes on from, the most recent first."""
    rows = store.all(
        """SELECT l.key, l.earlier FROM conversations own JOIN links l ON l.root = own.root
        JOIN conversations earlier ON earlier.id = l.earlier WHERE own.id = ? ORDER BY earlier.updated DESC""",
        [history.conversation],
    )
    keys = set(history.keys) if rows else set()
    return list(dict.fromkeys(row["earlier"] for row in rows if row["key"] in keys))


def link(store: Store, history: History, number: int, earlier: str) -> None:
    """From message `number` on, `history` may recall `earlier`, and whatever that could."""
    with store.transaction_for(history.conversation) as connection:
        connection.execute(
            """INSERT OR IGNORE INTO links SELECT :key, earlier, id, root FROM conversations,
                (SELECT :earlier AS earlier UNION SELECT earlier FROM links WHERE conversation = :earlier)
            WHERE id = :own AND earlier != :own""",
            {"key": history.keys[number - 1], "earlier": earlier, "own": history.conversation},
        )


def note_summary(store: Store, history: History, reply: Message) -> None:
    """Remember `reply` if it answers a request for a summary."""
    asked = history.messages[-1]
    if reply.calls or asked.role != "user" or len(reply.text) < _LEAST_SUMMARY:
        return
    if _ASKS_FOR_SUMMARY.search(asked.text[:_ENDS] + asked.text[-_ENDS:]):
        kept = reply.text.rpartition("</analysis>")[2]  # harnesses drop the part where the model thinks aloud
        with store.transaction_for(history.conversation) as connection:
            row = [history.scope.root, history.conversation, json.dumps(_lines(store, kept))]
            connection.execute("INSERT INTO summaries VALUES (?, ?, ?)", row)


def link_if_compacted(store: Store, history: History, first: int) -> bool:
    """Link a history whose messages from `first` on hold a summary that we relayed for another conversation."""
    new = list(enumerate(history.messages[first - 1 : first + 99], first))
    if not any(message.role == "user" for _, message in new):
        return False
    query = "SELECT * FROM summaries WHERE scope = ? AND conversation != ? ORDER BY rowid DESC LIMIT 20"
    summaries = store.all(query, [history.scope.root, history.conversation])
    for number, message in new if summaries else ():
        if message.role == "tool" or not _LEAST_SUMMARY <= len(message.text) <= 200_000:
            continue
        lines = _lines(store, message.text).keys()
        sources = {row["conversation"] for row in summaries if _holds(lines, json.loads(row["lines"]))}
        if len(sources) == 1:
            # A harness that flattened the history to have it summarised may have cut it; the original is better.
            link(store, history, number, _holder_of(store, history, history.messages[number:]) or sources.pop())
            return True
    return False


def _holder_of(store: Store, history: History, kept: Sequence[Message]) -> str | None:
    """The one conversation that has the very results, call ids and all, that the harness kept after its summary."""
    scope = history.scope
    result = next((message for message in kept if message.call_id), None)
    rows = result and store.all(
        """SELECT DISTINCT c.id FROM conversations c JOIN messages m ON m.conversation = c.id
        WHERE (c.owner, c.project, c.dialect) = (?, ?, ?) AND c.id != ? AND m.digest = ?""",
        [scope.owner, scope.project, scope.dialect, history.conversation, result.digest],
    )
    return rows[0]["id"] if rows and len(rows) == 1 else None


def _holds(lines: Set[str], summary: dict[str, int]) -> bool:
    found = sum(length for line, length in summary.items() if line in lines)
    return found >= max(_LEAST_SUMMARY / 2, 0.8 * sum(summary.values()))


def _lines(store: Store, text: str) -> dict[str, int]:
    lines = (line.strip() for line in re.sub(r"</?[\w-]+>", "\n", text).split("\n"))
    return {codec.sha256(codec.encode(store.salt + line))[:12]: len(line) for line in lines if len(line) >= 20}
