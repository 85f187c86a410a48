"""The store as its user sees it: every conversation, whichever key made it. Nothing here writes.

Throughout, an empty `project` means all of them.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from chapters import codec
from chapters.conversation.identity import Scope
from chapters.errors import ChaptersError
from chapters.store.database import Store

# An SQL condition for any table with a `conversation` column. Its parameter is the project.
OF_PROJECT = "conversation IN (SELECT id FROM conversations WHERE project = ?)"

_CONVERSATIONS = """SELECT id, project, dialect, root, parent, fork, length, title, created, updated,
        (SELECT count(*) FROM chapters WHERE conversation = c.id) AS chapters
    FROM conversations c WHERE ?1 IN ('', project)"""

_IN_PROJECT = "JOIN conversations c ON c.id = m.conversation WHERE ?1 IN ('', project)"


@dataclass(frozen=True)
class Conversation:
    """A branch of `length` messages, the first `fork` shared with `parent`. `chapters` counts those that it wrote."""

    id: str
    project: str
    dialect: str
    root: str
    parent: str | None
    fork: int
    length: int
    title: str
    created: float
    updated: float
    chapters: int


@dataclass(frozen=True)
class Position:
    """Where a conversation has got to: its tree's `root`, and the key and number of its last message."""

    root: str
    tip: bytes
    length: int


def exists(store: Store, conversation: str, project: str = "") -> bool:
    """Return whether there is a conversation with exactly this id."""
    query = "SELECT 1 FROM conversations WHERE id = ? AND ? IN ('', project)"
    return store.one(query, [codec.printable(conversation), project]) is not None


def in_scope(store: Store, conversation: str, scope: Scope) -> Conversation | None:
    """Return the conversation with exactly this id, if it has the scope's owner and project. Its API may differ."""
    query = f"{_CONVERSATIONS} AND (id, owner, project) = (?2, ?3, ?1)"
    row = store.one(query, [scope.project, codec.printable(conversation), scope.owner])
    return Conversation(**row) if row else None


def position(store: Store, conversation: str) -> Position:
    """Return where a conversation that is known to exist has got to."""
    return Position(**store.one("SELECT root, tip, length FROM conversations WHERE id = ?", [conversation]))


def root_of(store: Store, conversation: str) -> str | None:
    """Return the id of the trunk of a conversation's tree, or None if the conversation is gone."""
    row = store.one("SELECT root FROM conversations WHERE id = ?", [conversation])
    return row["root"] if row else None


def updated_at(store: Store, conversation: str) -> float:
    """Return when a conversation last grew, or 0 if it is gone."""
    row = store.one("SELECT updated FROM conversations WHERE id = ?", [conversation])
    return float(row[0]) if row else 0


def conversations(store: Store, project: str = "") -> list[Conversation]:
    """Return all conversations: trees by their latest activity, each a trunk and then its branches, oldest first."""
    trees = defaultdict(list)
    for row in store.all(f"{_CONVERSATIONS} ORDER BY created", [project]):
        trees[row["root"]].append(Conversation(**row))
    newest_first = sorted(trees.values(), key=lambda tree: -max(each.updated for each in tree))
    return [conversation for tree in newest_first for conversation in tree]


def find(store: Store, name: str, project: str = "") -> Conversation:
    """The conversation with this id, or the only one whose id begins with it."""
    prefix = codec.printable(name).lower()
    rows = store.all(f"{_CONVERSATIONS} AND id BETWEEN ?2 AND ?2 || '~' ORDER BY id LIMIT 6", [project, prefix])
    if not (rows and prefix):
        where = f"the project {project}" if project else store.root
        raise ChaptersError(f"There is no conversation {name[:80]!r} in {where}. `chapters list` shows them.", 404)
    if len(rows) > 1 and rows[0]["id"] != prefix:
        raise ChaptersError(f"Several conversations begin with {name!r}, such as {', '.join(r['id'] for r in rows)}.")
    return Conversation(**rows[0])


def descendants(store: Store, trunk: Conversation) -> list[Conversation]:
    """Return a conversation's branches, and theirs."""
    tree = [Conversation(**row) for row in store.all(f"{_CONVERSATIONS} AND root = ?2", ["", trunk.root])]
    found = [trunk]
    for parent in found:
        found += [each for each in tree if each.parent == parent.id]
    return found[1:]


def prunable(store: Store, moment: float, project: str = "") -> list[Conversation]:
    """Return the conversations with no request since `moment`, bar any that a remaining one goes on from."""
    active = {row[0] for row in store.all("SELECT DISTINCT conversation FROM requests WHERE time >= ?", [moment])}
    everything, links = conversations(store), store.all("SELECT root, earlier FROM links")
    idle = {each.id for each in everything if each.updated < moment and project in ("", each.project)} - active
    while True:
        remaining = {each.root for each in everything if each.id not in idle}
        cited = idle & {earlier for root, earlier in links if root in remaining}
        if not cited:
            return [each for each in everything if each.id in idle]
        idle -= cited


def having_message(store: Store, number: int, project: str = "") -> list[str]:
    """Return the ids of up to two conversations that have a message of this number filed under them."""
    query = "SELECT id FROM conversations WHERE ?1 IN ('', project) AND ?2 BETWEEN fork + 1 AND length LIMIT 2"
    return [row[0] for row in store.all(query, [project, number])]


def having_chapter(store: Store, number: int, project: str = "") -> list[str]:
    """Return the conversations of up to two chapters of this number."""
    query = f"""SELECT c.id FROM chapters CROSS JOIN messages m USING (key) {_IN_PROJECT}
        AND json_extract(labels, '$.number') = ?2 LIMIT 2"""
    return [row[0] for row in store.all(query, [project, number])]


def having_artifact(store: Store, prefix: str, project: str = "") -> list[str]:
    """Return a conversation for each of up to two artifacts whose hash begins with `prefix`."""
    query = f"""SELECT c.id FROM artifacts CROSS JOIN messages m USING (key) {_IN_PROJECT}
        AND sha BETWEEN ?2 AND ?2 || 'g' GROUP BY sha LIMIT 2"""
    return [row[0] for row in store.all(query, [project, prefix])]


@contextmanager
def snapshot(store: Store) -> Iterator[None]:
    """Make the reads inside it see one state of the database, whatever the server writes meanwhile."""
    store.all("BEGIN")
    try:
        yield
    finally:
        store.all("ROLLBACK")
