"""What a model wrote about the images that have left a view. An empty `project` means all of them.

A description is filed under each message that holds the image, so it has that message's readers and shares its fate.
"""

import time
from dataclasses import dataclass

from chapters.conversation.identity import History
from chapters.conversation.message import artifact_id
from chapters.store.database import Store
from chapters.store.enrichments import Status
from chapters.window import captions

_REF = "m.conversation || '/m' || m.number"
_IMAGES = """FROM artifacts a CROSS JOIN messages m ON m.key = a.key CROSS JOIN conversations c ON c.id = m.conversation
    LEFT JOIN descriptions d ON (d.key, d.sha) = (a.key, a.sha) WHERE a.mime GLOB 'image/*' AND ? IN ('', project)"""


@dataclass(frozen=True)
class Image:
    """An image that message `number` of a conversation holds."""

    sha: str
    mime: str
    key: bytes
    number: int
    conversation: str
    owner: str
    project: str

    @property
    def id(self) -> str:
        return artifact_id(self.sha)

    @property
    def ref(self) -> str:
        return f"{self.conversation}/m{self.number}"


def statuses(store: Store, project: str) -> list[Status]:
    return [Status(**row) for row in store.all(f"SELECT {_REF} AS ref, model, failure {_IMAGES}", [project])]


def waiting(store: Store, project: str, retry: bool = False) -> list[Image]:
    """Return the images that no model has tried, the newest first; with `retry`, those that failed too."""
    query = f"""SELECT a.sha, mime, a.key, number, conversation, owner, project {_IMAGES}
        AND (d.key IS NULL OR ? AND failure NOTNULL) ORDER BY m.id DESC"""
    return [Image(**row) for row in store.all(query, [project, retry])]


def exists(store: Store, image: Image) -> bool:
    """Return whether an image's message is still stored."""
    return store.one("SELECT 1 FROM artifacts WHERE (sha, key) = (?, ?)", [image.sha, image.key]) is not None


def of_same_image(store: Store, image: Image) -> tuple[str, str] | None:
    """Return the model and the text of a description that these very bytes got in another of the owner's messages."""
    query = """SELECT model, text FROM descriptions d CROSS JOIN messages m ON m.key = d.key
        CROSS JOIN conversations c ON c.id = m.conversation WHERE sha = ? AND owner = ? AND text NOTNULL LIMIT 1"""
    row = store.one(query, [image.sha, image.owner])
    return (row["model"], row["text"]) if row else None


def save(store: Store, image: Image, model: str, text: str | None, failure: str | None) -> bool:
    """Record a description, or why there is none. False, with nothing kept, if it has one or has been forgotten."""
    insert = """INSERT INTO descriptions SELECT key, sha, ?, ?, ?, ? FROM artifacts WHERE (sha, key) = (?, ?)
        ON CONFLICT (key, sha) DO UPDATE SET (model, time, text, failure) =
        (excluded.model, excluded.time, excluded.text, excluded.failure) WHERE text IS NULL"""
    with store.transaction() as connection:
        return bool(connection.execute(insert, [model, time.time(), text, failure, image.sha, image.key]).rowcount)


def captions_along(store: Store, history: History) -> captions.Captions:
    """Return the captions of the images in this history's messages."""
    keys = (key for key, message in zip(history.keys, history.messages, strict=False) if message.media)
    query = "SELECT sha, text, model FROM descriptions WHERE key = ? AND text NOTNULL"
    return {row["sha"]: captions.caption(row["text"], row["model"]) for key in keys for row in store.all(query, [key])}
