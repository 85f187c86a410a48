"""Bringing a project and its repository in step. The store is the truth; the mirror can be thrown away at any time."""

import random
import time
from dataclasses import dataclass

from chapters.errors import ChaptersError
from chapters.features.sharing import inbox, layout, remote, tables
from chapters.features.sharing.link import Link, require
from chapters.features.sharing.outbox import Outbox
from chapters.features.sharing.remote import Remote
from chapters.search import notes
from chapters.store import members

_COMMIT_BYTES = 16 << 20  # bounds memory, and what an interrupted first sync has to do again
_ATTEMPTS = 12


@dataclass
class Synced:
    """Counts of files. `withdrawn` are this machine's, and `removed` are other machines'."""

    project: str
    pushed: int = 0
    withdrawn: int = 0
    pulled: int = 0
    removed: int = 0


def sync(link: Link, rebuild: bool = False) -> Synced:
    """Pull and push. With `rebuild`, the mirror and all that was derived from the repository are made afresh."""
    done = Synced(link.project)
    with link.locked():
        [link] = require(link.store, link.project)  # it may have changed while we waited
        # Saved now, so that the only key stays a member when a second one appears.
        tables.set_owners(link.store, link.project, members.of(link.store, link.project))
        if rebuild:
            _forget_what_was_read(link)
        try:
            try:
                tip = _pull_and_push(link, done, rebuild)
            except remote.DamageError:
                if link.is_local:
                    raise
                link.drop_mirror()  # the fault may be in our copy
                tip = _pull_and_push(link, done, rebuild)
        except ChaptersError as error:
            tables.record_failure(link.store, link.project, str(error))
            raise
        finally:
            if done.withdrawn or done.removed:
                link.drop_mirror()  # its history has the text; the next one begins after it
        tables.record_success(link.store, link.project, tip, time.time())
    return done


def _pull_and_push(link: Link, done: Synced, thorough: bool) -> str | None:
    with remote.opened(link) as branch:
        for attempt in range(_ATTEMPTS):
            tip = branch.fetch()
            outbox = Outbox(link)
            if tip == link.tip and not thorough and not outbox.waiting():
                return tip
            files, folder = branch.files(), f"{link.machine}/"
            pulled = inbox.pull(link, files, branch.read, {folder + path for path in outbox.paths()})
            done.pulled += pulled.added
            done.removed += pulled.removed
            own = {path.removeprefix(folder): blob for path, (_, blob) in files.items() if path.startswith(folder)}
            if _push(link, branch, own, done):
                return branch.tip.decode() if branch.tip else None
            time.sleep(random.uniform(0, 0.1 * (attempt + 1)))
    raise ChaptersError(f"The branch {link.branch} was moved or locked at each of {_ATTEMPTS} attempts to push.")


def _push(link: Link, branch: Remote, own: dict[str, str], done: Synced) -> bool:
    """Commit what is due. Returns False if another machine pushed first."""
    outbox = Outbox(link)
    due, withdrawn = outbox.plan(own)
    try:
        while due or withdrawn:
            files: dict[str, bytes] = {}
            size = 0
            while due and size < _COMMIT_BYTES:
                made = outbox.files(due.pop(), remote.blob_id)
                files |= made
                size += sum(map(len, made.values()))
            withdrawn -= files.keys()
            blobs = {path: remote.blob_id(data) for path, data in files.items()}
            ids = {path: blob for path, blob in blobs.items() if own.get(path) != blob}
            changes = dict.fromkeys(withdrawn) | {path: files[path] for path in ids}
            if changes:
                changes[layout.MARKER] = layout.MARKER_TEXT
                message = f"{link.machine}: {len(ids)} written, {len(withdrawn)} withdrawn"
                if not branch.commit({f"{link.machine}/{path}": data for path, data in changes.items()}, message):
                    return False
            done.pushed += len(ids)
            done.withdrawn += len(withdrawn)
            own = {path: blob for path, blob in own.items() if path not in withdrawn} | ids
            withdrawn = set()
    finally:
        Outbox(link).seen(own)
    return True


def _forget_what_was_read(link: Link) -> None:
    link.drop_mirror()
    tables.mark_all_unread(link.store, link.project)
    notes.rebuild_index(link.store)
    notes.outdate(link.store)
    sum(notes.steps(link.store))
