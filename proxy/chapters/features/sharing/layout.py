"""The files in a shared branch, written and read. docs/sharing.md describes them.

Every path here is within one machine's folder. Reading trusts nothing, and refuses with a ChaptersError.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from chapters import codec
from chapters.errors import ChaptersError
from chapters.store import frontmatter, portable
from chapters.store.labels import Labels, Line, Moment

T = TypeVar("T")

FORMAT = 1
MARKER, VOCABULARY = "format", "vocabulary.json"
MARKER_TEXT = f"chapters sharing {FORMAT}\n".encode()

MACHINE = re.compile(r"[0-9a-f]{8}")
CHAPTER = re.compile(
    r"chapters/(?P<conversation>[a-z]{8})/c(?P<number>[0-9]{4,9})-m(?P<first>[0-9]{1,9})-m(?P<last>[0-9]{1,9})"
    r"-(?P<id>[0-9a-f]{8})\.md"
)
ARTIFACT = re.compile(r"artifacts/([0-9a-f]{2})/(?P<sha>\1[0-9a-f]{62})")
RULE = re.compile(r"rules/(?P<sha>[0-9a-f]{64})\.md")

_LONGEST_HEAD = 1 << 18


class Head(msgspec.Struct):
    format: Literal[1]
    created: Moment
    labels: Labels
    sha256: str


class _Vocabulary(msgspec.Struct):
    format: Literal[1]
    merges: Annotated[dict[Line, Line], msgspec.Meta(max_length=10_000)]


def chapter_file(chapter: portable.Portable, created: float) -> bytes:
    """Return a chapter's file. Its frontmatter is JSON, so that no YAML parser need run on a stranger's text."""
    body = chapter.body.encode()
    return frontmatter.join(_json(Head(1, int(created), chapter.labels, codec.sha256(body))), body)


def read_chapter(data: bytes) -> tuple[Head, str]:
    encoded, body = frontmatter.split(data)
    if len(encoded) > _LONGEST_HEAD:
        raise ChaptersError("its frontmatter is too long")
    head = _parsed(encoded, Head)
    return head, checked_text(body, head.sha256)


def vocabulary_file(merges: Mapping[str, str]) -> bytes:
    return _json(_Vocabulary(1, dict(sorted(merges.items()))))


def read_vocabulary(data: bytes) -> dict[str, str]:
    return _parsed(data, _Vocabulary).merges


def checked_text(data: bytes, sha: str) -> str:
    if codec.sha256(data) != sha:
        raise ChaptersError("it does not match its hash")
    return data.decode(errors="replace")


def _json(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def _parsed(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ChaptersError(f"it is not in format {FORMAT}: {error}") from error
