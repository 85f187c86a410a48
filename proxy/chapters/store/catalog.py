"""The store as its user sees it: every conversation, whichever key made it. Nothing here writes.

Throughout, an empty `project` means all of them.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from chapters import codec
from chapters.errors import ChaptersError
from chapters.recall import references
from chapters.recall.references import Past
from chapters.search import ranking
from chapters.search.lookup import Lookup, Place
from chapters.search.ranking import Hit
from chapters.store import chapters, lineage
from chapters.store.database import Store

_CONVERSATIONS = """SELECT id, project, dialect, root, parent, fork, length, title, created, updated,
        (SELECT count(*) FROM chapters WHERE conversation = c.id) AS chapters
    FROM conversations c WHERE ?1 IN ('', project)"""

_IN_PROJECT = "JOIN conversations c ON c.id = m.conversation WHERE ?1 IN ('', project)"
_HOLDING = {
    "m": "SELECT id FROM conversations WHERE ?1 IN ('', project) AND ?2 BETWEEN fork + 1 AND length LIMIT 2",
    "c": f"""SELECT c.id FROM chapters CROSS JOIN messages m USING (key) {_IN_PROJECT}
        AND json_extract(labels, '$.number') = ?2 LIMIT 2""",
    "artifact": f"""SELECT c.id FROM artifacts CROSS JOIN messages m USING (key) {_IN_PROJECT}
        AND sha BETWEEN ?2 AND ?2 || 'g' GROUP BY sha LIMIT 2""",
}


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


def descendants(store: Store, trunk: Conversation) -> list[Conversation]:
    """Its branches, and theirs."""
    tree = [Conversation(**row) for row in store.all(f"{_CONVERSATIONS} AND root = ?2", ["", trunk.root])]
    found = [trunk]
    for parent in found:
        found += [each for each in tree if each.parent == parent.id]
    return found[1:]


def prunable(store: Store, moment: float, project: str = "") -> list[Conversation]:
    """Those with no request since `moment`, bar any that a remaining conversation goes on from and may recall."""
    active = {row[0] for row in store.all("SELECT DISTINCT conversation FROM requests WHERE time >= ?", [moment])}
    everything, links = conversations(store), store.all("SELECT root, earlier FROM links")
    idle = {each.id for each in everything if each.updated < moment and project in ("", each.project)} - active
    while True:
        remaining = {each.root for each in everything if each.id not in idle}
        if not (cited := idle & {earlier for root, earlier in links if root in remaining}):
            return [each for each in everything if each.id in idle]
        idle -= cited


def locate(store: Store, address: str, project: str = "") -> tuple[Conversation, str]:
    """The conversation and the ref that `ID`, `ID/REF` or a bare `REF` names. The ref of a conversation is empty."""
    span, prefix = references.numbered(address), references.artifact_prefix(address)
    if not (span or prefix) or store.one("SELECT 1 FROM conversations WHERE id = ?", [codec.printable(address)]):
        name, _, ref = address.partition("/")
        return find(store, name, project), ref
    # Branches share what came before their fork, so a ref is ambiguous only if it leads to different things.
    if span:
        kind, first, last = span
        found = store.all(_HOLDING[kind], [project, last]) or store.all(_HOLDING[kind], [project, first])
    else:
        found = store.all(_HOLDING["artifact"], [project, prefix])
    if not found:
        raise ChaptersError(f"No conversation has {address[:80]!r}. `chapters list` shows them.", 404)
    if len(found) > 1:
        raise ChaptersError(f"Several conversations have {address}. Say which, as in {found[0][0]}/{address}.")
    return find(store, found[0][0]), address


@contextmanager
def snapshot(store: Store) -> Iterator[None]:
    """Reads within it see one state of the database, whatever the server writes meanwhile."""
    store.all("BEGIN")
    try:
        yield
    finally:
        store.all("ROLLBACK")


def past(store: Store, conversation: str) -> Past:
    """What recall would see in the conversation with this exact id."""
    history = lineage.load(store, conversation)
    return Past(store, history, chapters.along(store, history))


def search(store: Store, query: str, limit: int = 30, project: str = "", owner: str = "") -> list[Hit[Place]]:
    """The best lines of all messages, or of one project's, or of one owner's. Newer messages win ties."""
    return Lookup(store, project, owner).search(query, limit)


def search_in(store: Store, conversation: str, query: str, limit: int = 30) -> list[Hit[Place]]:
    """What recall would find in the conversation with this exact id."""
    messages = list(enumerate(lineage.load(store, conversation).messages, 1))
    return ranking.search(((Place(conversation, n), message.document) for n, message in messages[::-1]), query, limit)
