"""One branch of a git repository. This is the only module that speaks git, and it is slow to import.

A commit is made in memory on top of the remote's tip, and kept only once the remote has taken it. So there is never a
local history to merge, and a push is never forced.
"""

import stat
import tempfile
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dulwich import errors
from dulwich.client import HTTPUnauthorized, Urllib3HttpGitClient
from dulwich.file import FileLocked
from dulwich.object_store import MemoryObjectStore, OverlayObjectStore, commit_tree_changes
from dulwich.objects import Blob, Commit, ObjectID, ShaFile, Tree
from dulwich.pack import pack_objects_to_data
from dulwich.refs import Ref
from dulwich.repo import Repo

from chapters.errors import ChaptersError
from chapters.features.sharing.link import Link
from chapters.redaction import redact

FILE = stat.S_IFREG | 0o644

_AUTHOR = b"chapters <chapters@localhost>"
_TIMEOUT = 30  # seconds of silence
_LARGEST_FETCH = 2 << 30
_MOST_ENTRIES, _DEEPEST = 1_000_000, 4
_SMALL_PACK, _MOST_PACKS = 100, 16
_DAMAGE = (errors.ChecksumMismatch, errors.FileFormatException, errors.ApplyDeltaError, zlib.error, AssertionError)
_DAMAGE += (KeyError, ValueError)  # type: ignore[assignment]


class DamageError(ChaptersError):
    """The git objects at hand are not what they should be."""


class Remote:
    """A repository on this machine, which is read and written in place."""

    def __init__(self, repo: Repo, link: Link) -> None:
        self.repo = repo
        self.ref = Ref(f"refs/heads/{link.branch}".encode())
        self.tip: ObjectID | None = None

    def fetch(self) -> str | None:
        """Catch up with the branch, and return its commit."""
        self.tip = self._local_tip()
        return self.tip.decode() if self.tip else None

    def files(self) -> dict[str, tuple[int, str]]:
        """The mode and id of everything in the commit. Nothing is ever checked out, so no path reaches the disk."""
        found: dict[str, tuple[int, str]] = {}
        folders = [("", self._tree())]
        for folder, tree in folders:
            for name, mode, sha in self._object(tree, Tree).iteritems() if tree else ():
                path = folder + name.decode(errors="replace")
                if stat.S_ISDIR(mode) and path.count("/") < _DEEPEST:
                    folders.append((f"{path}/", sha))
                else:
                    found[path] = mode, sha.decode()
            if len(found) + len(folders) > _MOST_ENTRIES:
                raise ChaptersError(f"The branch has over {_MOST_ENTRIES:,} files, which is the limit.")
        return found

    def read(self, blob: str) -> bytes:
        return bytes(self._object(ObjectID(blob.encode()), Blob).data)

    def commit(self, changes: Mapping[str, bytes | None], message: str) -> bool:
        """Write files, and delete those given as None. False if someone else has pushed since the fetch."""
        new = MemoryObjectStore()
        entries: list[tuple[bytes, int | None, ObjectID | None]] = []
        for path, data in changes.items():
            if data is None:
                entries.append((path.encode(), None, None))
            else:
                blob = Blob.from_string(data)
                new.add_object(blob)
                entries.append((path.encode(), FILE, blob.id))
        commit = Commit()
        both = OverlayObjectStore([new, self.repo.object_store], add_store=new)
        commit.tree = commit_tree_changes(both, self._tree() or Tree(), entries)
        commit.parents = [self.tip] if self.tip else []
        commit.author = commit.committer = _AUTHOR
        commit.author_time = commit.commit_time = int(time.time())
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = f"{redact(message)}\n".encode()
        taken = self._push(commit.id, [commit, *(new[sha] for sha in new)])
        if taken:
            self.tip = commit.id
        return taken

    def _push(self, commit: ObjectID, objects: Sequence[ShaFile]) -> bool:
        refs = self.repo.refs
        try:
            self._keep(objects)
            return refs.set_if_equals(self.ref, self.tip, commit) if self.tip else refs.add_if_new(self.ref, commit)
        except FileLocked:  # another machine is writing the branch, or a file with the same content
            return False

    def _keep(self, objects: Sequence[ShaFile]) -> None:
        """Store the objects. Every pack slows every read, so a few are kept loose, as git keeps them."""
        if len(objects) > _SMALL_PACK:
            self.repo.object_store.add_objects([(each, None) for each in objects])
        else:
            for each in objects:
                self.repo.object_store.add_object(each)

    def _local_tip(self) -> ObjectID | None:
        return self.repo.refs[self.ref] if self.ref in self.repo.refs else None

    def _tree(self) -> ObjectID | None:
        return self._object(self.tip, Commit).tree if self.tip else None

    def _object(self, sha: ObjectID, kind: type[ShaFile]) -> Any:
        found = self.repo.object_store[sha]
        if not isinstance(found, kind):
            raise ValueError(f"{sha.decode()} is not a {kind.type_name.decode()}")
        return found


class _Mirrored(Remote):
    """A repository behind a URL. `repo` mirrors its branch, from the commit that was first fetched onwards."""

    def __init__(self, link: Link) -> None:
        self._link = link
        user, _, token = link.token().rpartition(":")
        user = user or "x-access-token"
        self._client = Urllib3HttpGitClient(
            link.url, username=user if token else None, password=token, timeout=_TIMEOUT
        )
        super().__init__(self._open(), link)

    def fetch(self) -> str | None:
        held = self._local_tip()
        self.tip = self._download(depth=None if held else 1)
        if held and not self._descends_from(held):  # the remote was rewritten, perhaps to be rid of something
            self.repo.close()
            self._link.drop_mirror()
            self.repo = self._open()
            return self.fetch()
        if self.tip:
            self.repo.refs[self.ref] = self.tip
        self._unpack_small_packs()
        return super().fetch()

    def _open(self) -> Repo:
        mirror = self._link.mirror
        return Repo(mirror, bare=True) if mirror.exists() else Repo.init_bare(mirror, mkdir=True)

    def _download(self, depth: int | None) -> ObjectID | None:
        def wanted(refs: Mapping[Ref, ObjectID], depth: int | None = None) -> list[ObjectID]:
            tip = refs.get(self.ref)
            return [tip] if tip and (depth or tip not in self.repo.object_store) else []

        with tempfile.TemporaryFile(dir=self._link.mirror) as pack:

            def write(data: bytes) -> int:
                if pack.tell() > _LARGEST_FETCH:
                    raise ChaptersError(f"The branch is larger than the limit of {_LARGEST_FETCH >> 30} GiB.")
                return pack.write(data)

            walker = self.repo.get_graph_walker()
            result = self._client.fetch_pack("", wanted, walker, write, depth=depth, ref_prefix=[self.ref])
            if pack.tell():
                pack.seek(0)
                self.repo.object_store.add_thin_pack(pack.read, None)
        self.repo.update_shallow(result.new_shallow, result.new_unshallow)
        return result.refs.get(self.ref)

    def _descends_from(self, held: ObjectID) -> bool:
        commits, shallow = [self.tip] if self.tip else [], self.repo.get_shallow()
        for commit in commits:
            if commit == held:
                return True
            commits += [] if commit in shallow else self._object(commit, Commit).parents[:1]
        return False

    def _push(self, commit: ObjectID, objects: Sequence[ShaFile]) -> bool:
        def update(refs: dict[Ref, ObjectID]) -> dict[Ref, ObjectID]:
            # The server checks the old commit again as it moves the branch.
            return {self.ref: commit} if refs.get(self.ref) == self.tip else {}

        def pack(*_: object, **__: object) -> Any:
            return pack_objects_to_data(objects, deltify=False)

        result = self._client.send_pack("", update, pack)
        if self.ref not in result.refs:
            return False
        refusal = (result.ref_status or {}).get(self.ref)
        if refusal:
            if self._client.get_refs("").refs.get(self.ref) != self.tip or "failed to" in refusal:
                return False
            raise ChaptersError(f"The repository refused the push: {refusal}.")
        self._keep(objects)
        self.repo.refs[self.ref] = commit
        return True

    def _unpack_small_packs(self) -> None:
        """Unpack the small packs once there are many. Each fetch leaves one."""
        small = [pack for pack in self.repo.object_store.packs if len(pack) <= _SMALL_PACK]
        if len(small) > _MOST_PACKS:
            paths = [Path(pack.data.path) for pack in small]
            for pack in small:
                self._keep(list(pack.iterobjects()))
            self.repo.close()
            for file in (path.with_suffix(suffix) for path in paths for suffix in (".idx", ".pack")):
                file.chmod(0o600)
                file.unlink()
            self.repo = self._open()


@contextmanager
def opened(link: Link) -> Iterator[Remote]:
    """Open a link's branch. Any git error inside the block is raised as a ChaptersError."""
    try:
        remote = Remote(Repo(link.url), link) if link.is_local else _Mirrored(link)
        try:
            yield remote
        finally:
            remote.repo.close()
    except HTTPUnauthorized as error:
        raise ChaptersError("The repository wants a valid token. Give one with `chapters link URL --token`.") from error
    except errors.NotGitRepository as error:
        raise DamageError(f"There is no git repository at {link.url}.") from error
    except (errors.GitProtocolError, OSError) as error:
        raise ChaptersError(f"The remote {link.url} is down or unreachable: {_reason(error)}.") from error
    except _DAMAGE as error:
        raise DamageError(f"The repository at {link.url} is damaged: {_reason(error)}.") from error


def blob_id(data: bytes) -> str:
    return Blob.from_string(data).id.decode()


def _reason(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return redact(getattr(error, "strerror", None) or str(error) or type(error).__name__)[:300].rstrip(".")
