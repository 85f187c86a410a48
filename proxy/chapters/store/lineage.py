"""The tree of conversations: finding where a history belongs in it, and adding what is new."""

import hashlib
import logging
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from chapters import codec
from chapters.conversation import habits
from chapters.conversation.identity import History, Scope, extend, reads_the_same
from chapters.conversation.message import Message
from chapters.dialects import DIALECTS
from chapters.errors import ChaptersError, StoreError
from chapters.store import blobs
from chapters.store.database import Store
from chapters.window.segmentation import one_line

log = logging.getLogger(__name__)

_NODE = """SELECT key, parent, conversation, number, digest,
    key IS (SELECT tip FROM conversations WHERE id = conversation) AS is_tip FROM messages"""
_SYLLABLES = [consonant + vowel for consonant in "bdfghjklmnprstvz" for vowel in "aeiou"]


def identify(store: Store, known: History, sent: Sequence[Message], tools: int, keep: bool = True) -> History:
    """Place `sent` in the tree. `known` is a part of its beginning that was identified before, which may be empty.

    The result holds each message as it was first stored, unless the harness now shows the model something else.
    Unless `keep` is set, nothing is written.
    """
    node = _node(store, known.tip) if known.keys else None
    if node is None:  # nothing is known, or it has been forgotten since
        known = History(known.scope)
    messages, keys = list(known.messages), list(known.keys)
    for node in _follow(store, known.tip, sent[len(keys) :]):
        messages.append(_as_first_stored(store, known.scope, node, sent[len(keys)]))
        keys.append(node["key"])
    if node and known.keys and not node["is_tip"]:
        # Blanks were matched in the light of what followed them then. At a fork they may be another branch's.
        for at, message in enumerate(sent[: len(known.keys)]):
            if habits.is_blanked(message):
                return identify(store, History(known.scope, "", messages[:at], keys[:at]), sent, tools, keep)
    stored = len(keys)
    for message in sent[stored:]:
        messages.append(message)
        keys.append(extend(keys[-1] if keys else known.scope.root, message, store.fingerprint_version))

    conversation = node["conversation"] if node else ""
    history = History(known.scope, conversation, messages, keys, fingerprint_version=store.fingerprint_version)
    if stored == len(keys):
        return history
    try:
        if keep:
            return replace(history, conversation=_grow(store, history, stored, tools))
    except StoreError as error:
        log.warning("%s", error)
    return replace(history, conversation=history.conversation or _name(keys[0]), durable=False)


class _LazyMessages(Sequence[Message]):
    """Messages that are unpacked when first asked for, since most readers of a long history want only a few."""

    def __init__(self, store: Store, dialect: str, bodies: Sequence[bytes]) -> None:
        self._numbers = range(len(bodies))
        self._read = cache(lambda at: read_message(store, dialect, bodies[at]))

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._numbers[index]
        return list(map(self._read, chosen)) if isinstance(chosen, range) else self._read(chosen)


def load(store: Store, conversation: str) -> History:
    row = store.one("SELECT * FROM conversations WHERE id = ?", [conversation])
    if row is None:
        raise ChaptersError(f"There is no conversation {conversation!r} in {store.root}.", 404)
    nodes = store.all(
        """WITH RECURSIVE path AS (
            SELECT key, parent, number, body FROM messages WHERE key = ?
            UNION ALL SELECT m.key, m.parent, m.number, m.body FROM messages m JOIN path ON m.key = path.parent
        ) SELECT key, body FROM path ORDER BY number""",
        [row["tip"]],
    )
    messages = _LazyMessages(store, row["dialect"], [node["body"] for node in nodes])
    scope = Scope(row["owner"], row["project"], row["dialect"])
    keys = [node["key"] for node in nodes]
    return History(scope, conversation, messages, keys, fingerprint_version=store.fingerprint_version)


def filed_under(store: Store, key: bytes) -> str | None:
    """Return the id of the conversation that first sent the message at `key`."""
    node = _node(store, key)
    return str(node["conversation"]) if node else None


def read_message(store: Store, dialect: str, body: bytes) -> Message:
    return next(DIALECTS[dialect].read([codec.dumps(item) for item in blobs.unpack(store, body)]))[1]


def _follow(store: Store, key: bytes, sent: Sequence[Message], blanks: bool = True) -> list[sqlite3.Row]:
    """The stored path from `key` that `sent` retraces. A blanked result matches whatever answered that call."""
    nodes: dict[bytes, sqlite3.Row] = {}
    tips = [key]
    for message in sent:
        if blanks and habits.is_blanked(message):
            query = f"{_NODE} WHERE parent = ? AND call_id = ?"
            found = [node for tip in tips for node in store.all(query, [tip, codec.encode(message.call_id)])]
        else:
            children = (_node(store, extend(tip, message, store.fingerprint_version)) for tip in tips)
            found = [node for node in children if node]
        if not found:
            break
        nodes |= {node["key"]: node for node in found}
        tips = [node["key"] for node in found]

    ambiguous = len(tips) > 1
    while len(tips) > 1:  # inherit from neither branch: go back to what they share
        tips = list({nodes[tip]["parent"] for tip in tips})
    path, tip = [], tips[0]
    while tip != key:
        path.append(nodes[tip])
        tip = nodes[tip]["parent"]
    return path[::-1] + (_follow(store, tips[0], sent[len(path) :], blanks=False) if ambiguous else [])


def _as_first_stored(store: Store, scope: Scope, node: sqlite3.Row, sent: Message) -> Message:
    if node["digest"] == sent.digest:
        return sent
    stored = read_message(store, scope.dialect, store.one("SELECT body FROM messages WHERE key = ?", [node["key"]])[0])
    return stored if habits.is_blanked(sent) or reads_the_same(sent, stored) else sent


def _grow(store: Store, history: History, stored: int, tools: int) -> str:
    """Store the messages after the first `stored`, and return the id of the conversation that they belong to."""
    keys = [history.scope.root, *history.keys]
    packed = {
        number: (message.digest, blobs.pack(b"[%b]" % message.wire))
        for number, message in enumerate(history.messages[stored:], stored + 1)
    }
    with store.transaction() as connection:
        while stored < len(history.keys) and _node(store, keys[stored + 1]):  # the same request, sent twice at once
            stored += 1
        parent = _node(store, keys[stored])
        if stored == len(history.keys):
            return str(parent["conversation"])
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
    connection.execute(
        "UPDATE messages SET conversation = ? WHERE conversation = ? AND number > ?", [name, trunk["id"], fork]
    )
    return str(trunk["id"])


def _name(key: bytes) -> str:
    """Four syllables: easy to say and type, and the same estimated size whatever they are."""
    return "".join(_SYLLABLES[int.from_bytes(key[at : at + 2]) % len(_SYLLABLES)] for at in (0, 2, 4, 6))


def _node(store: Store, key: bytes) -> Any:
    return store.one(f"{_NODE} WHERE key = ?", [key])
