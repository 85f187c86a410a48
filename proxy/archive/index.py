"""Searching the whole store."""

from dataclasses import dataclass

from proxy.archive import lineage
from proxy.archive import search as ranker
from proxy.archive.store import Store


@dataclass(frozen=True)
class Place:
    """Message `number` of a conversation."""

    conversation: str
    number: int

    def __str__(self) -> str:
        return f"{self.conversation}/m{self.number}"


def search(store: Store, query: str, limit: int, project: str = "", owner: str = "") -> list[ranker.Hit[Place]]:
    rows = store.all(
        """SELECT conversation, number, dialect, body FROM messages m JOIN conversations c ON c.id = conversation
        WHERE ? IN ('', project) AND ? IN ('', owner) ORDER BY m.id DESC""",
        [project, owner],
    )
    documents = ((Place(*row[:2]), lineage.read_message(store, *row[2:]).document) for row in rows)
    return ranker.search(documents, query, limit)
