"""The store as its user sees it: every conversation, whichever key made it. Nothing here writes.

Throughout, an empty `project` means all of them.
"""

from collections import defaultdict
from dataclasses import dataclass

from proxy import codec
from proxy.archive import chapters, lineage
from proxy.archive.lookup import Lookup, Place
from proxy.archive.references import Past
from proxy.archive.search import Hit
from proxy.archive.store import Store
from proxy.errors import ChaptersError

_CONVERSATIONS = """SELECT id, project, dialect, root, parent, fork, length, title, created, updated,
        (SELECT count(*) FROM chapters WHERE conversation = c.id) AS chapters
    FROM conversations c WHERE ?1 IN ('', project)"""


@dataclass(frozen=True)
class Conversation:
    """It has `length` messages, the first `fork` of them shared with `parent`. `chapters` counts those it wrote."""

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


def conversations(store: Store, project: str = "") -> list[Conversation]:
    """Trees in the order of their latest activity, each a trunk followed by its branches, oldest first."""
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


def past(store: Store, conversation: str) -> Past:
    """What recall would see in the conversation with this exact id."""
    history = lineage.load(store, conversation)
    return Past(store, history, chapters.along(store, history))


def search(store: Store, query: str, limit: int = 30, project: str = "", owner: str = "") -> list[Hit[Place]]:
    """The best lines of all messages, or of one project's, or of one owner's. Newer messages win ties."""
    return Lookup(store, project, owner).search(query, limit)
