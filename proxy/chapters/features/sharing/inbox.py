"""Taking in other machines' files. Each is checked, and one that fails is refused without holding up the rest."""

import stat
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from chapters.conversation.message import artifact_id
from chapters.errors import ChaptersError, StoreError
from chapters.features.sharing import layout
from chapters.features.sharing.link import Link
from chapters.search import notes
from chapters.search.notes import Note
from chapters.store import portable, rules
from chapters.store.database import Store

_TURN = 0.02  # seconds for which the store is held, and then left to the server's requests


@dataclass(frozen=True)
class Pulled:
    added: int
    removed: int


def pull(
    link: Link, files: Mapping[str, tuple[int, str]], read: Callable[[str], bytes], ours: Collection[str]
) -> Pulled:
    """Bring the store in step with `files`, which has the mode and git id of each path in the branch.

    In this machine's folder, what is not `ours` was written by a copy of this store, or since a backup of it was made.
    """
    store = link.store
    known = dict(map(tuple, store.all("SELECT path, blob FROM pulled WHERE project = ?", [link.project])))
    theirs = {path: entry for path, entry in files.items() if _machine(path) and path not in ours}
    new = [path for path, (_, blob) in theirs.items() if known.get(path) != blob]
    _in_turns(store, new, lambda path: _take(link, path, *theirs[path], read))
    # A machine that is missing altogether has withdrawn nothing: the repository was emptied, and it may never be back.
    gone = [path for path in known if path not in theirs and f"{_machine(path)}/{layout.MARKER}" in files]
    _in_turns(store, gone, lambda path: _drop(link, path))
    for _ in notes.purging(store) if gone else ():
        time.sleep(_TURN)
    return Pulled(sum(not path.endswith(f"/{layout.MARKER}") for path in new), len(gone))


def refusals(link: Link) -> dict[str, str]:
    query = "SELECT path, refusal FROM pulled WHERE project = ? AND refusal IS NOT NULL"
    return dict(map(tuple, link.store.all(query, [link.project])))


def _in_turns(store: Store, paths: list[str], work: Callable[[str], None]) -> None:
    """SQLite has no queue of writers, so transactions that follow each other at once would shut the server out."""
    left = deque(paths)
    while left:
        with store.transaction():
            end = time.monotonic() + _TURN
            work(left.popleft())
            while left and time.monotonic() < end:
                work(left.popleft())
        time.sleep(_TURN if left else 0)


def _machine(path: str) -> str:
    """Empty for what is in no machine's folder, such as a README."""
    folder, inside, _ = path.partition("/")
    return folder if inside and layout.MACHINE.fullmatch(folder) else ""


def _take(link: Link, path: str, mode: int, blob: str, read: Callable[[str], bytes]) -> None:
    data, refusal = read(blob) if stat.S_ISREG(mode) else None, None
    _drop(link, path)
    try:
        if data is None:
            raise ChaptersError("it is a link or a folder, and not a file")
        if len(data) > portable.LARGEST:
            raise ChaptersError(f"it is larger than {portable.LARGEST >> 20} MiB")
        _add(link, path, data)
    except StoreError:
        raise
    except ChaptersError as error:
        refusal = str(error)[:300]
    with link.store.transaction() as connection:
        connection.execute("INSERT INTO pulled VALUES (?, ?, ?, ?)", [link.project, path, blob, refusal])


def _add(link: Link, path: str, data: bytes) -> None:
    store, project = link.store, link.project
    machine, _, inner = path.partition("/")
    if found := layout.CHAPTER.fullmatch(inner):
        head, body = layout.read_chapter(data)
        name, ref = f"{found['conversation']}@{machine}", f"c{int(found['number'])}"
        if store.one("SELECT 1 FROM notes WHERE (name, ref, project) = (?, ?, ?)", [name, ref, project]):
            ref += f".{found['id']}"  # the same messages, cut into chapters differently for another model
        note = Note(project, path, ref, head.created, int(found["first"]), int(found["last"]), name)
        notes.add(store, note, body)
        notes.add(store, note, head.labels)
    elif found := layout.ARTIFACT.fullmatch(inner):
        text = layout.checked_text(data, found["sha"])
        notes.add(store, Note(project, path, artifact_id(found["sha"]), time.time(), name=f"@{machine}"), text)
    elif found := layout.RULE.fullmatch(inner):
        layout.checked_text(data, found["sha"])
        fields = rules.fields_of(data)
        rules.add(store, project, fields["text"], fields["category"], fields["author"], origin=machine)
    elif inner == layout.VOCABULARY:
        rows = [[project, machine, *merge] for merge in layout.read_vocabulary(data).items()]
        with store.transaction() as connection:
            connection.executemany("INSERT INTO merges VALUES (?, ?, ?, ?)", rows)
    elif inner != layout.MARKER:
        raise ChaptersError("no file of this format has such a path")
    elif data != layout.MARKER_TEXT:
        raise ChaptersError(f"that machine writes a format other than {layout.FORMAT}; upgrade this one")


def _drop(link: Link, path: str) -> None:
    machine, _, inner = path.partition("/")
    with link.store.transaction() as connection:
        notes.remove(link.store, link.project, path)
        connection.execute("DELETE FROM pulled WHERE (project, path) = (?, ?)", [link.project, path])
        if inner == layout.VOCABULARY:
            connection.execute("DELETE FROM merges WHERE (project, origin) = (?, ?)", [link.project, machine])
