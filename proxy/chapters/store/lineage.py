"""The tree of conversations: finding where a history belongs in it, and adding what is new."""

import hashlib
import logging
import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from chapters import codec
from chapters.conversation import habits
from chapters.conversation.identity import History, Revision, Scope, Version, extend, variant_key
from chapters.conversation.likeness import reads_the_same
from chapters.conversation.message import Message
from chapters.dialects import DIALECTS
from chapters.errors import ChaptersError, StoreError
from chapters.store import blobs, versions
from chapters.store.database import Store
from chapters.window.segmentation import one_line

log = logging.getLogger(__name__)

_NODE = """SELECT key, parent, conversation, number, digest,
    key IS (SELECT tip FROM conversations WHERE id = conversation) AS is_tip FROM messages"""
_SYLLABLES = [consonant + vowel for consonant in "bdfghjklmnprstvz" for vowel in "aeiou"]


@dataclass(frozen=True)
class Retraced:
    """A stored path that a request retraces exactly. `is_tip` says that its conversation ends where it does."""

    history: History
    is_tip: bool = False


def identify(store: Store, known: History, sent: Sequence[Message], tools: int, keep: bool = True) -> History:
    """Place `sent` in the tree as it is. `placement.place` does so for a client that may have changed its history."""
    retraced = retrace(store, known, sent)
    return extended(store, retraced, sent[len(retraced.history.keys) :], tools, keep)


def retrace(store: Store, known: History, sent: Sequence[Message]) -> Retraced:
    """Return the stored path that `sent` begins with. `known` is a part of it that was identified before, if any."""
    retraced = followed(store, known, sent[len(known.keys) :])
    if known.keys and not retraced.history.conversation:  # it has been forgotten since
        return retrace(store, History(known.scope), sent)
    if not retraced.is_tip:
        # Blanks were matched in the light of what followed them then. At a fork they may be another branch's.
        for at, message in enumerate(sent[: len(known.keys)]):
            if habits.is_blanked(message):
                return retrace(store, History(known.scope, "", known.messages[:at], known.keys[:at]), sent)
    return retraced


def followed(store: Store, known: History, more: Sequence[Message]) -> Retraced:
    """Return `known` with as many of `more` as are stored after it. A blanked result gets its original back."""
    path = _follow(store, known.scope, known.tip, more)
    node = path[-1][0] if path else _node(store, known.tip) if known.keys else None
    history = replace(
        known,
        conversation=node["conversation"] if node else "",
        messages=[*known.messages, *(message for _, message in path)] if path else known.messages,
        keys=[*known.keys, *(step["key"] for step, _ in path)] if path else known.keys,
        fingerprint_version=store.fingerprint_version,
    )
    return Retraced(history, bool(node and node["is_tip"]))


def extended(store: Store, retraced: Retraced, new: Sequence[Message], tools: int, keep: bool = True) -> History:
    """Return a stored path with `new` messages after it. Unless `keep` is set, nothing is written."""
    before = retraced.history
    if not new:
        return before
    keys = [*before.keys, before.key_after(new[0])]
    if not retraced.is_tip and _node(store, keys[-1]):  # the key is a lookalike's
        if _child(store, before.scope, before.tip, new[0]):
            return _after_twin(store, before, new, tools, keep)
        keys[-1] = variant_key(keys[-1], new[0])
    for message in new[1:]:
        keys.append(extend(keys[-1], message, store.fingerprint_version))
    history = replace(before, messages=[*before.messages, *new], keys=keys)
    try:
        if keep:
            conversation = _grow(store, history, len(before.keys), tools)
            if conversation is None:
                return _after_twin(store, before, new, tools, keep)
            return replace(history, conversation=conversation)
    except StoreError as error:
        log.warning("%s", error)
    return replace(history, conversation=history.conversation or _name(keys[0]), durable=False)


def _after_twin(store: Store, before: History, new: Sequence[Message], tools: int, keep: bool) -> History:
    """Go on from what another request has stored meanwhile, as happens when one is sent twice at once."""
    history = followed(store, before, new).history
    return extended(store, Retraced(history), new[len(history.keys) - len(before.keys) :], tools, keep)


class _LazyMessages(Sequence[Message]):
    """Messages that are unpacked when first asked for, since most readers of a long history want only a few."""

    def __init__(self, store: Store, dialect: str, bodies: Sequence[bytes], revised: Mapping[int, Message]) -> None:
        self._numbers = range(len(bodies))
        self._read = cache(lambda at: revised.get(at + 1) or read_message(store, dialect, bodies[at]))

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._numbers[index]
        return list(map(self._read, chosen)) if isinstance(chosen, range) else self._read(chosen)


def load(store: Store, conversation: str) -> History:
    """Return a conversation as its client last had it."""
    return load_with_digests(store, conversation)[0]


def load_with_digests(store: Store, conversation: str) -> tuple[History, list[bytes]]:
    """Return a conversation, and for each message the digest of the bytes that its latest version was sent as."""
    row = store.one("SELECT * FROM conversations WHERE id = ?", [conversation])
    if row is None:
        raise ChaptersError(f"There is no conversation {conversation!r} in {store.root}.", 404)
    nodes = store.all(
        """WITH RECURSIVE path AS (
            SELECT key, parent, number, digest, body FROM messages WHERE key = ?
            UNION ALL SELECT m.key, m.parent, m.number, m.digest, m.body
            FROM messages m JOIN path ON m.key = path.parent
        ) SELECT key, digest, body FROM path ORDER BY number""",
        [row["tip"]],
    )
    scope = Scope(row["owner"], row["project"], row["dialect"])
    keys, digests, bodies = ([node[column] for node in nodes] for column in ("key", "digest", "body"))
    revised, changes = {}, {}
    for later in versions.current(store, conversation):
        number = later["number"]
        if number <= len(nodes):  # or a request has added it since the path was read
            first = read_message(store, scope.dialect, bodies[number - 1])
            revised[number] = versions.read(store, scope.dialect, later, first)
            whole = versions.whole_before(store, scope.dialect, later, first)
            changes[number] = Version(Revision(later["revision"]), first, later["stamp"], whole, later["since"])
            digests[number - 1] = later["digest"] or digests[number - 1]
    messages = _LazyMessages(store, scope.dialect, bodies, revised)
    return History(scope, conversation, messages, keys, True, store.fingerprint_version, changes), digests


def is_tip(store: Store, key: bytes) -> bool:
    """Return whether the message at `key` is the last of its conversation."""
    node = _node(store, key)
    return bool(node and node["is_tip"])


def filed_under(store: Store, key: bytes) -> str | None:
    """Return the id of the conversation that first sent the message at `key`."""
    node = _node(store, key)
    return str(node["conversation"]) if node else None


def read_message(store: Store, dialect: str, body: bytes) -> Message:
    return next(DIALECTS[dialect].read([codec.dumps(item) for item in blobs.unpack(store, body)]))[1]


def _follow(
    store: Store, scope: Scope, key: bytes, sent: Sequence[Message], blanks: bool = True
) -> list[tuple[sqlite3.Row, Message]]:
    """The stored path from `key` that `sent` retraces. A blanked result matches whatever answered that call."""
    steps: dict[bytes, tuple[sqlite3.Row, Message]] = {}
    tips = [key]
    for message in sent:
        if blanks and habits.is_blanked(message):
            query = f"{_NODE} WHERE parent = ? AND call_id = ?"
            nodes = [node for tip in tips for node in store.all(query, [tip, codec.encode(message.call_id)])]
            found = [(node, _stored(store, scope, node, message)) for node in nodes]
        else:
            found = [step for step in (_child(store, scope, tip, message) for tip in tips) if step]
        if not found:
            break
        steps |= {node["key"]: (node, stored) for node, stored in found}
        tips = [node["key"] for node, _ in found]

    ambiguous = len(tips) > 1
    while len(tips) > 1:  # inherit from neither branch: go back to what they share
        tips = list({steps[tip][0]["parent"] for tip in tips})
    path, tip = [], tips[0]
    while tip != key:
        path.append(steps[tip])
        tip = steps[tip][0]["parent"]
    return path[::-1] + (_follow(store, scope, tips[0], sent[len(path) :], blanks=False) if ambiguous else [])


def _child(store: Store, scope: Scope, parent: bytes, sent: Message) -> tuple[sqlite3.Row, Message] | None:
    """Return the node after `parent` that reads as `sent` does, with its message."""
    if not store.one("SELECT 1 FROM messages WHERE parent = ? LIMIT 1", [parent]):
        return None
    key = extend(parent, sent, store.fingerprint_version)
    node = _node(store, key)
    if node:
        stored = _stored(store, scope, node, sent)
        if stored is sent or reads_the_same(sent, stored):
            return node, stored
    node = _node(store, variant_key(key, sent))
    return (node, _stored(store, scope, node, sent)) if node else None


def _stored(store: Store, scope: Scope, node: sqlite3.Row, sent: Message) -> Message:
    if node["digest"] == sent.digest:
        return sent
    return read_message(store, scope.dialect, store.one("SELECT body FROM messages WHERE key = ?", [node["key"]])[0])


def _grow(store: Store, history: History, stored: int, tools: int) -> str | None:
    """Store the messages after the first `stored`, and return their conversation's id; None if the first is there."""
    keys = [history.scope.root, *history.keys]
    packed = {
        number: (message.digest, blobs.pack(b"[%b]" % message.wire))
        for number, message in enumerate(history.messages[stored:], stored + 1)
    }
    with store.transaction() as connection:
        if _node(store, keys[stored + 1]):
            return None
        parent = _node(store, keys[stored])
        if stored and parent is None:
            raise StoreError(f"The conversation {history.conversation} was forgotten during this request.")
        conversation = _branch(store, connection, history, parent, tools)
        for number in range(stored + 1, len(keys)):
            digest, body = packed[number]
            call_id = codec.encode(history.messages[number - 1].call_id)
            connection.execute(
                "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                [keys[number], keys[number - 1], conversation, number, call_id, digest, *body.save(connection)],
            )
        connection.execute(
            """UPDATE conversations SET tip = :tip, length = :length, updated = :now,
                detour = iif(tools != :tools AND detour IS NULL, length, NULL),
                tools = iif(detour IS NULL, tools, :tools)
            WHERE id = :id""",
            {"tip": history.tip, "length": len(history.keys), "now": time.time(), "tools": tools, "id": conversation},
        )
    return conversation


def _branch(
    store: Store, connection: sqlite3.Connection, history: History, node: sqlite3.Row | None, tools: int
) -> str:
    """The conversation that goes on from `node`: its own if `node` is its tip, else a new one."""
    if node and node["is_tip"]:
        return str(node["conversation"])
    trunk = store.one("SELECT * FROM conversations WHERE id = ?", [node and node["conversation"]])
    fork = node["number"] if node else 0
    # A side request, such as for a summary, grew the trunk with other tools. It moves aside, and the id stays.
    side_request = trunk and trunk["detour"] is not None and trunk["detour"] <= fork and trunk["tools"] == tools
    tip = trunk["tip"] if side_request else history.tip
    name = _name(tip)
    while store.one("SELECT 1 FROM conversations WHERE id = ?", [name]):
        name = _name(hashlib.sha256(name.encode()).digest())
    requests = (habits.request_in(message) for message in history.messages)
    title = codec.printable(one_line(next(filter(None, requests), ""), 80))
    scope, now = history.scope, time.time()
    origin = [trunk["root"], trunk["id"]] if trunk else [name, None]
    length = trunk["length"] if side_request else fork
    connection.execute(
        "INSERT INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)",
        [name, scope.owner, scope.project, scope.dialect, *origin, fork, tip, length, title, tools, now, now],
    )
    if not side_request:
        return name
    for table in ("messages", "versions"):
        move = f"UPDATE {table} SET conversation = ? WHERE conversation = ? AND number > ?"
        connection.execute(move, [name, trunk["id"], fork])
    return str(trunk["id"])


def _name(key: bytes) -> str:
    """Four syllables: easy to say and type, and the same estimated size whatever they are."""
    return "".join(_SYLLABLES[int.from_bytes(key[at : at + 2]) % len(_SYLLABLES)] for at in (0, 2, 4, 6))


def _node(store: Store, key: bytes) -> Any:
    return store.one(f"{_NODE} WHERE key = ?", [key])
