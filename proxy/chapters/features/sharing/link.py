"""The tie between a project and a git repository, and the token that opens it."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
from filelock import FileLock, Timeout

from chapters import codec
from chapters.errors import ChaptersError, StoreError
from chapters.features.sharing import tables
from chapters.search import notes
from chapters.store import members
from chapters.store.database import Store

_TOKEN_FORMAT = 1
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LOCK_SECONDS = 120


@dataclass(frozen=True)
class Link:
    """A project's link to a repository. `tip` is the commit that the store was last in step with."""

    store: Store
    project: str
    url: str
    tip: str | None = None
    synced: float | None = None
    failure: str | None = None

    @property
    def branch(self) -> str:
        """The project's own branch, so that the repository can hold code and other projects too."""
        return f"chapters/{self.project}"

    @property
    def machine(self) -> str:
        """The name of this store's folder in the repository. It reveals nothing about the machine."""
        return codec.sha256(f"machine {self.store.salt}".encode())[:8]

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def mirror(self) -> Path:
        return self.store.root / "mirrors" / self._name

    @property
    def token_file(self) -> Path:
        """The token's file. It is outside our config folder, which on macOS and Windows is also the default store."""
        return platformdirs.user_config_path("chapters-tokens", appauthor=False) / f"{self._name}.json"

    @property
    def _name(self) -> str:
        return codec.sha256(f"{self.store.salt} {self.project}".encode())[:16]

    def token(self) -> str:
        """Return the saved token, unless it was given for another URL."""
        try:
            saved = json.loads(self.token_file.read_bytes())
            return str(saved["token"]) if saved["url"] == self.url else ""
        except FileNotFoundError:
            return ""
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise ChaptersError(f"Cannot read {self.token_file}. Give the token again with --token.") from error

    def drop_mirror(self) -> None:
        try:
            for file in self.mirror.rglob("*"):
                file.chmod(0o700)  # git's objects are read-only, and Windows will not delete such a file
            if self.mirror.exists():
                shutil.rmtree(self.mirror)
        except OSError as error:
            raise StoreError(f"Cannot delete the mirror in {self.mirror}: {error.strerror}.") from error

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Let one process at a time work on the link. The lock ends with its holder."""
        self.mirror.parent.mkdir(mode=0o700, exist_ok=True)
        try:
            held = FileLock(self.mirror.with_suffix(".lock"), mode=0o600).acquire(timeout=_LOCK_SECONDS)
        except Timeout as error:
            raise ChaptersError(f"Another sync of {self.project} is still running. Try again later.") from error
        with held:
            yield


def listed(store: Store, project: str = "") -> list[Link]:
    return [Link(store, **row._asdict()) for row in tables.remotes(store, project)]


def require(store: Store, project: str) -> list[Link]:
    """Return one project's link, or else all. Having none is an error."""
    links = listed(store, project)
    if links:
        return links
    subject = f"The project {project} is not" if project else "No project is"
    raise ChaptersError(f"{subject} linked. Run `chapters link URL --project {project or 'NAME'}`.")


def create(store: Store, project: str, location: str, token: str = "", owners: Sequence[str] = ()) -> Link:
    """Link a project. Linking again changes the URL, the token or the keys, and keeps what is not given."""
    if re.search(r"\.\.|\.$|\.lock$", project):
        raise ChaptersError(f"git cannot name a branch after {project!r}. Avoid '..', and a final '.' or '.lock'.")
    link = Link(store, project, _checked_location(location))
    before = next(iter(listed(store, project)), None)
    owners = owners or members.of(store, project) or _only_key(store, project)
    with link.locked():
        if token:
            _save_token(link, token)
        moved = not before or before.url != link.url
        if moved:
            link.drop_mirror()
        with store.transaction():
            if moved:  # what another repository had says nothing about this one
                tables.mark_all_absent(store, project)
            tables.save_remote(store, project, link.url, owners)
    return link


def remove(link: Link) -> None:
    """Unlink a project. What was pulled goes, apart from rules. What was published stays in the repository."""
    with link.locked():
        with link.store.transaction():
            tables.remove_remote(link.store, link.project)
            notes.remove_pulled(link.store, link.project)
        notes.purge(link.store)
        link.drop_mirror()
        link.token_file.unlink(missing_ok=True)


def _only_key(store: Store, project: str) -> list[str]:
    found = members.in_use(store, project)
    if len(found) > 1:
        raise ChaptersError(
            f"The conversations in {project} were held under {len(found)} API keys, which may be different people's. "
            f"Say whose to share with --key-of CONVERSATION; `chapters list --project {project}` shows them."
        )
    return found


def _checked_location(location: str) -> str:
    if "://" not in location:
        if re.match(r"[\w.-]+@[\w.-]+:", location):
            raise ChaptersError("SSH is not supported. Give the repository's https:// URL, or a local path.")
        path = Path(location).expanduser().resolve()
        if not ((path / "objects").is_dir() or (path / ".git").exists()):
            raise ChaptersError(f"There is no repository at {path}. `git init --bare {path}` makes one.")
        return str(path)
    try:
        parts = urlsplit(location)
        plain = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment)
    except ValueError as error:
        raise ChaptersError("That is not a valid URL.") from error
    if "@" in parts.netloc:
        raise ChaptersError("Leave the user and token out of the URL, which is stored and shown. Use --token.")
    if not plain or not (parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)):
        raise ChaptersError("A repository is a local path, or an https:// URL with no query. http:// is for loopback.")
    return location


def _save_token(link: Link, token: str) -> None:
    file = link.token_file
    if link.is_local:
        raise ChaptersError("A local repository needs no token.")
    if not re.fullmatch(r"[!-~]{1,4000}", token):
        raise ChaptersError("A token is one word of printable ASCII, as TOKEN or USER:TOKEN.")
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(file, "w", opener=lambda path, flags: os.open(path, flags, 0o600), encoding="ascii") as opened:
            json.dump({"format": _TOKEN_FORMAT, "url": link.url, "token": token}, opened)
    except OSError as error:
        raise ChaptersError(f"Cannot write {file}: {error.strerror}.") from error
