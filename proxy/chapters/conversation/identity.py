"""The identity of a conversation. It has no id on the wire, so it is known by what it says.

A message's fingerprint covers its meaning and not its serialisation. Chaining fingerprints gives every message a
key that stands for the whole history up to it, which makes retries, rewinds and branches paths in one tree.
Where a client changes what it sent before, `alignment` finds the path, and the message gets another `Version`.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from chapters.conversation import fingerprint_v1, likeness
from chapters.conversation.message import Message

# A store keeps for good the version that was the highest when it was made. To add one, write a module beside
# `fingerprint_v1` and list it here.
FINGERPRINTS: dict[int, Callable[[Message], bytes]] = {1: fingerprint_v1.fingerprint}


@dataclass(frozen=True)
class Scope:
    """Who a conversation belongs to. Nothing is shared between scopes. `owner` is a salted hash of the API key."""

    owner: str
    project: str
    dialect: str

    @property
    def root(self) -> bytes:
        return fingerprint_v1.hash_parts(self.owner, self.project, self.dialect)


class Revision(StrEnum):
    """What a client has done to a message since it first sent it. The values are stored."""

    RESTAMPED = "restamped"  # changed a clock or a counter in it
    REWORDED = "reworded"
    SHORTENED = "shortened"
    MOVED = "moved"  # sends it in another place, or sent it only while it was the newest
    DELETED = "deleted"
    DROPPED = "dropped"  # sends neither it nor the messages after it that are old; they are still the conversation's

    @property
    def withholds(self) -> bool:
        """Whether the message is now in no view, and cannot be recalled."""
        return self in (Revision.MOVED, Revision.DELETED)


@dataclass(frozen=True)
class Version:
    """That a message is no longer sent as it was at `first`. `stamp` differs whenever what it now says does.

    While only a clock changes, the part of `stamp` before RUNNING stays the same. `whole` is the latest version before
    the message was shortened or left out, if that was not the first. `since` is the number of the first message that
    was sent after this version.
    """

    revision: Revision
    first: Message
    stamp: str = ""
    whole: Message | None = None
    since: int = 0


RUNNING = "~"
WITHHELD = Message("user", omitted=True)


@dataclass(frozen=True)
class History:
    """One path from the root of the tree. Messages are numbered from 1: `messages[40]` is m41.

    `durable` is false when the store could not take the newest messages, so that nothing may refer to them.
    `messages` are as the client now has them, and `versions` tells, by number, which it has changed.
    """

    scope: Scope
    conversation: str = ""
    messages: Sequence[Message] = ()
    keys: Sequence[bytes] = ()
    durable: bool = True
    fingerprint_version: int = 1
    versions: Mapping[int, Version] = field(default_factory=dict)

    @property
    def tip(self) -> bytes:
        return self.keys[-1] if self.keys else self.scope.root

    def as_first_sent(self, number: int) -> Message:
        version = self.versions.get(number)
        return version.first if version else self.messages[number - 1]

    def settled_at(self, first: int, last: int) -> int:
        """Return the number of the message by which those from `first` to `last` all read as they do now.

        A branch that forks before it may have other versions, so whatever holds their text is filed there.
        """
        changed = (self.versions[number] for number in range(first, last + 1) if number in self.versions)
        return min(max([last, *(version.since for version in changed if version.stamp)]), len(self.keys))

    def key_after(self, message: Message) -> bytes:
        """Return the key that `message` would have as the next in this history."""
        return extend(self.tip, message, self.fingerprint_version)


def fingerprint(message: Message, version: int = 1) -> bytes:
    return FINGERPRINTS[version](message)


def extend(key: bytes, message: Message, version: int = 1) -> bytes:
    """Return the key of the history that `key` stands for, with one more message."""
    return hashlib.sha256(key + fingerprint(message, version)).digest()[:16]


def variant_key(key: bytes, message: Message) -> bytes:
    """Return the key for `message` when `key`, which `extend` gave, is taken by one that reads differently."""
    return hashlib.sha256(key + likeness.exact_fingerprint(message)).digest()[:16]
