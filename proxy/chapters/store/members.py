"""Which API keys take part in sharing a project: their chapters are published, and they may recall what is pulled."""

import json

from chapters.store.database import Store


def of(store: Store, project: str) -> list[str]:
    """Return the keys that were named, or else the store's only key. A choice between several is never guessed."""
    row = store.one("SELECT owners FROM remotes WHERE project = ?", [project])
    if row is None:
        return []
    named: list[str] = json.loads(row[0])
    found = named or in_use(store)
    return found if named or len(found) == 1 else []


def in_use(store: Store, project: str = "") -> list[str]:
    """The keys of one project's conversations, or else of all."""
    return [row[0] for row in store.all("SELECT DISTINCT owner FROM conversations WHERE ? IN ('', project)", [project])]


def key_of(store: Store, conversation: str) -> str:
    return str(store.one("SELECT owner FROM conversations WHERE id = ?", [conversation])[0])
