"""Later versions of messages. Each is kept with the conversation that sent it, as its difference from the first."""

import sqlite3
from collections.abc import Iterable, Iterator

import zstandard

from chapters import codec
from chapters.conversation import likeness
from chapters.conversation.identity import WITHHELD, History, Revision
from chapters.conversation.message import Message
from chapters.dialects import DIALECTS
from chapters.store.database import Store


def record(store: Store, history: History, numbers: Iterable[int]) -> None:
    """Store the versions that these messages have in `history`."""
    rows = [(history.conversation, number, *_columns(history, number)) for number in dict.fromkeys(numbers)]
    if rows:
        with store.transaction_for(history.conversation) as connection:
            connection.executemany("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def current(store: Store, conversation: str) -> list[sqlite3.Row]:
    """Return the latest row of each message that is not as it was first sent."""
    query = """SELECT * FROM versions WHERE revision IS NOT NULL
        AND id IN (SELECT max(id) FROM versions WHERE conversation = ? GROUP BY number)"""
    return store.all(query, [conversation])


def whole_before(store: Store, dialect: str, row: sqlite3.Row, first: Message) -> Message | None:
    """Return the latest version before `row` shortened the message or left it out, unless that was the first."""
    if row["revision"] not in (Revision.SHORTENED, Revision.DELETED):
        return None
    query = """SELECT * FROM versions WHERE conversation = ? AND number = ?
        AND (revision IS NULL OR revision IN ('restamped', 'reworded')) ORDER BY id DESC LIMIT 1"""
    earlier = store.one(query, [row["conversation"], row["number"]])
    return read(store, dialect, earlier, first) if earlier and earlier["revision"] else None


def every(store: Store, history: History) -> Iterator[tuple[int, Message]]:
    """Yield each later version that a conversation has sent, oldest first, after its message's number."""
    query = "SELECT * FROM versions WHERE conversation = ? AND body IS NOT NULL ORDER BY id"
    for row in store.all(query, [history.conversation]):
        yield row["number"], read(store, history.scope.dialect, row, history.as_first_sent(row["number"]))


def added_texts(store: Store, project: str, owner: str) -> list[tuple[str, int, str]]:
    """Return the conversation, number and new lines of each version that has any, newest first. Empty means any."""
    query = """SELECT conversation, number, added FROM versions v CROSS JOIN conversations c ON c.id = v.conversation
        WHERE added IS NOT NULL AND ? IN ('', project) AND ? IN ('', owner) ORDER BY v.id DESC"""
    return [(name, number, codec.decode(added)) for name, number, added in store.all(query, [project, owner])]


def added_after(store: Store, conversation: str, version: int) -> list[tuple[int, str]]:
    """Return the id and new lines of each of a conversation's versions that came after the one with this id."""
    query = "SELECT id, added FROM versions WHERE conversation = ? AND id > ? AND added IS NOT NULL ORDER BY id"
    return [(later, codec.decode(added)) for later, added in store.all(query, [conversation, version])]


def read(store: Store, dialect: str, row: sqlite3.Row, first: Message) -> Message:
    """Return what stands in a message's place according to `row`."""
    if row["body"] is None:
        return WITHHELD if Revision(row["revision"]).withholds else first
    try:
        items = zstandard.ZstdDecompressor(dict_data=_dictionary(first)).decompress(row["body"])
    except zstandard.ZstdError as error:
        raise store.damaged(f"a version of {row['conversation']}/m{row['number']} cannot be read") from error
    return next(DIALECTS[dialect].read([codec.dumps(item) for item in codec.loads(items)]))[1]


def _columns(history: History, number: int) -> tuple[object, ...]:
    version, message = history.versions.get(number), history.messages[number - 1]
    if version is None:
        return None, "", None, None, None, 0
    if version.revision.withholds or version.revision is Revision.DROPPED:
        return version.revision.value, version.stamp, None, None, None, version.since
    compressor = zstandard.ZstdCompressor(dict_data=_dictionary(version.first), write_checksum=True)
    body = compressor.compress(_items(message))
    added = _searchable(version.first, message)
    return version.revision.value, version.stamp, message.digest, body, added, version.since


def _searchable(first: Message, message: Message) -> bytes | None:
    """Return the lines that the search index lacks, since it has only first versions. A clock's are not worth it."""
    added = likeness.added_text(first, message).strip()
    is_known = added in first.text or likeness.unstamped(first.text) == likeness.unstamped(message.text)
    return None if is_known else codec.encode(added)


def _dictionary(first: Message) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(_items(first), dict_type=zstandard.DICT_TYPE_RAWCONTENT)


def _items(message: Message) -> bytes:
    """Return a message's items in the spelling that they also have when they are read back from the store."""
    return codec.dumps(codec.loads(b"[%b]" % message.wire))
