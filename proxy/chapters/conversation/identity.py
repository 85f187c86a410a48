"""The identity of a conversation. It has no id on the wire, so it is known by what it says.

A message's fingerprint covers its meaning and not its serialisation. Chaining fingerprints gives every message a
key that stands for the whole history up to it, which makes retries, rewinds and branches paths in one tree.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from chapters.conversation import fingerprint_v1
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


@dataclass(frozen=True)
class History:
    """One path from the root of the tree. Messages are numbered from 1: `messages[40]` is m41.

    `durable` is false when the store could not take the newest messages, so that nothing may refer to them.
    """

    scope: Scope
    conversation: str = ""
    messages: Sequence[Message] = ()
    keys: Sequence[bytes] = ()
    durable: bool = True
    fingerprint_version: int = 1

    @property
    def tip(self) -> bytes:
        return self.keys[-1] if self.keys else self.scope.root

    def key_after(self, message: Message) -> bytes:
        """Return the key that `message` would have as the next in this history."""
        return extend(self.tip, message, self.fingerprint_version)


def fingerprint(message: Message, version: int = 1) -> bytes:
    return FINGERPRINTS[version](message)


def extend(key: bytes, message: Message, version: int = 1) -> bytes:
    """Return the key of the history that `key` stands for, with one more message."""
    return hashlib.sha256(key + fingerprint(message, version)).digest()[:16]


def reads_the_same(sent: Message, stored: Message) -> bool:
    """Whether a message with the stored one's fingerprint has nothing new to show the model."""
    if sent.rest.get("name") != stored.rest.get("name"):
        return False
    return sent.text.strip() == stored.text.strip() and sent.reasoning.strip() in ("", stored.reasoning.strip())
