"""Taking in other machines' files. Each is checked, and one that fails is refused without holding up the rest."""

import stat
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from chapters.conversation.message import artifact_id
from chapters.errors import ChaptersError, StoreError
from chapters.features.sharing import layout, tables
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
    known = tables.pulled(store, link.project)
    theirs = {path: entry for path, entry in files.items() if _machine(path) and path not in ours}
    new = [path for path, (_, blob) in theirs.items() if known.get(path) != blob]
    _in_turns(store, new, lambda path: _take(link, path, *theirs[path], read))
    # A machine that is missing altogether has withdrawn nothing: the repository was emptied, and it may never be back.
    gone = [path for path in known if path not in theirs and f"{_machine(path)}/{layout.MARKER}" in files]
    _in_turns(store, gone, lambda path: _drop(link, path))
    for _ in notes.purging(store) if gone else ():
        time.sleep(_TURN)
    return Pulled(sum(not path.endswith(f"/{layout.MARKER}") for path in new), len(gone))


def _in_turns(store: Store, paths: list[str], work: Callable[[str], None]) -> None:
    """Do the work in short transactions with pauses between, since SQLite does not queue the server's writes."""
    left = deque(paths)
    while left:
        with store.transaction():
            end = time.monotonic() + _TURN
            work(left.popleft())
            while left and time.monotonic() < end:
                work(left.popleft())
        time.sleep(_TURN if left else 0)


def _machine(path: str) -> str:
    """Return the machine whose folder a path is in. It is empty for other files, such as a README."""
    folder, inside, _ = path.partition("/")
    return folder if inside and layout.MACHINE.fullmatch(folder) else ""


def _take(link: Link, path: str, mode: int, blob: str, read: Callable[[str], bytes]) -> None:
    data = read(blob) if stat.S_ISREG(mode) else None
    refusal = None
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
    tables.add_pulled(link.store, link.project, path, blob, refusal)


def _add(link: Link, path: str, data: bytes) -> None:
    store, project = link.store, link.project
    machine, _, inner = path.partition("/")
    chapter = layout.CHAPTER.fullmatch(inner)
    artifact = layout.ARTIFACT.fullmatch(inner)
    rule = layout.RULE.fullmatch(inner)
    if chapter:
        head, body = layout.read_chapter(data)
        name, ref = f"{chapter['conversation']}@{machine}", f"c{int(chapter['number'])}"
        if notes.is_pulled(store, project, name, ref):
            ref += f".{chapter['id']}"  # the same messages, cut into chapters differently for another model
        note = Note(project, path, ref, head.created, int(chapter["first"]), int(chapter["last"]), name)
        notes.add(store, note, body)
        notes.add(store, note, head.labels)
    elif artifact:
        text = layout.checked_text(data, artifact["sha"])
        notes.add(store, Note(project, path, artifact_id(artifact["sha"]), time.time(), name=f"@{machine}"), text)
    elif rule:
        layout.checked_text(data, rule["sha"])
        fields = rules.fields_of(data)
        rules.add(store, project, fields["text"], fields["category"], fields["author"], origin=machine)
    elif inner == layout.VOCABULARY:
        tables.replace_merges(store, project, machine, layout.read_vocabulary(data))
    elif inner != layout.MARKER:
        raise ChaptersError("no file of this format has such a path")
    elif data != layout.MARKER_TEXT:
        raise ChaptersError(f"that machine writes a format other than {layout.FORMAT}; upgrade this one")


def _drop(link: Link, path: str) -> None:
    machine, _, inner = path.partition("/")
    with link.store.transaction():
        notes.remove(link.store, link.project, path)
        tables.remove_pulled(link.store, link.project, path)
        if inner == layout.VOCABULARY:
            tables.replace_merges(link.store, link.project, machine, {})
