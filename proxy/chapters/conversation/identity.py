"""Conversations have no ids on the wire, so they are known by what they say.

A message's fingerprint covers its meaning and not its serialisation. Chaining fingerprints gives every message a
key that stands for the whole history up to it, which makes retries, rewinds and branches paths in one tree.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from chapters.codec import encode
from chapters.conversation import habits
from chapters.conversation.message import Message, ToolCall


@dataclass(frozen=True)
class Scope:
    """Who a conversation belongs to. Nothing is shared between scopes. `owner` is a salted hash of the API key."""

    owner: str
    project: str
    dialect: str

    @property
    def root(self) -> bytes:
        return _hash(self.owner, self.project, self.dialect)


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

    @property
    def tip(self) -> bytes:
        return self.keys[-1] if self.keys else self.scope.root


def fingerprint(message: Message) -> bytes:
    if message.role == "tool":
        text = habits.without_reminder(message.text).rstrip()
    elif message.role == "user":
        text, blocks = habits.split_injected(message.text)
        if not (text or message.media):
            text = "".join(block[:20] for block in blocks[:1])
    else:
        text = message.text.strip()
    calls = (part for call in message.calls for part in (call.id, call.name, _canonical(call)))
    return _hash(message.role, message.call_id, text, *calls, *(media.source for media in message.media))


def extend(key: bytes, message: Message) -> bytes:
    """The key of the history that `key` stands for, with one more message."""
    return hashlib.sha256(key + fingerprint(message)).digest()[:16]


def reads_the_same(sent: Message, stored: Message) -> bool:
    """Whether a message with the stored one's fingerprint has nothing new to show the model."""
    if sent.rest.get("name") != stored.rest.get("name"):
        return False
    return sent.text.strip() == stored.text.strip() and sent.reasoning.strip() in ("", stored.reasoning.strip())


def _canonical(call: ToolCall) -> str:
    if call.values is None:
        return call.arguments.strip() or "{}"
    return json.dumps(call.values, sort_keys=True)


def _hash(*parts: str) -> bytes:
    digest = hashlib.sha256()
    for part in map(encode, parts):
        digest.update(b"%d:" % len(part))
        digest.update(part)
    return digest.digest()[:16]
