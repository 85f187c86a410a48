"""From a file of any kind to its conversations."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from chapters.errors import ChaptersError
from chapters.features.transcripts import claude_code, cline, codex, export, pi, request, tape
from chapters.features.transcripts.entries import Entry, listed, required, values_in
from chapters.features.transcripts.transcript import Transcript
from chapters.features.transcripts.unpacking import bounded, opening, unpacked
from chapters.tapes import file as tapes
from chapters.tapes import packed

_KINDS = "a session of Claude Code, pi, Codex or Cline, a list of messages, a request, a tape or an export"
# Files that lie next to the right ones, each known by its fields.
_NEIGHBOURS = (
    ({"ts", "type", "say"}, "it is Cline's record of its display. Give api_conversation_history.json, beside it"),
    ({"session_id", "messages_path"}, "it only describes a session of Cline's. Give the .messages.json beside it"),
    ({"display", "project"}, "it is Claude Code's list of typed prompts. Its sessions are in ~/.claude/projects"),
    ({"session_id", "ts", "text"}, "it is Codex's list of typed prompts. Its sessions are in ~/.codex/sessions"),
)


def read_all(paths: Sequence[Path], tell: Callable[[str], None]) -> Iterator[Transcript]:
    """The conversations in each file in turn, where `-` is standard input. `tell` hears what is left out.

    Harnesses save sessions in which nothing was said, so one of those among several files does not stop the rest.
    """
    is_any_found = False
    for path in paths:
        found = read(Path("standard input"), sys.stdin.buffer) if path == Path("-") else load(path)
        if not found and len(paths) == 1:
            raise ChaptersError(f"{path} has no conversation in it: it is empty, or has only a header.")
        if not found:
            tell(f"{path}: It has no messages, so it is skipped.")
        for transcript in found:
            for note in transcript.notes:
                tell(f"{transcript.name}: {note}")
            is_any_found = True
            yield transcript
    if not is_any_found:
        raise ChaptersError("None of the files has any messages.")


def load(path: Path) -> list[Transcript]:
    try:
        with path.open("rb") as file:
            return read(path, file)
    except OSError as error:
        raise ChaptersError(f"Cannot read {path}: {error.strerror}.") from error


def read(path: Path, file: IO[bytes]) -> list[Transcript]:
    """The conversations in a file. Only a tape can have several."""
    try:
        return [transcript for transcript in _in_bytes(path, bounded(file)) if transcript.messages]
    except ValueError as error:
        raise ChaptersError(f"Cannot read {path}: {error}.") from error
    except RecursionError as error:
        raise ChaptersError(f"Cannot read {path}: its JSON is nested too deeply.") from error


def _in_bytes(path: Path, data: bytes) -> Iterable[Transcript]:
    if not _is_tape(data):
        data = unpacked(data)
    if _is_tape(data):
        return tape.read(path.name, tapes.decode(path, data))
    values = values_in(data)
    del data
    if not (entries := values.entries()):
        return []
    found = _in_entries(path, entries)
    unfinished = [f"Line {values.unfinished} breaks off, so it is left out."] if values.unfinished else []
    return [replace(found, notes=[*found.notes, *unfinished])]


def _is_tape(data: bytes) -> bool:
    """A packed tape and an old session of Codex's are both Zstandard, and differ in their first line."""
    return b'"tape"' in opening(data) if packed.is_packed(data) else tapes.is_tape(data)


def _in_entries(path: Path, entries: Sequence[Entry]) -> Transcript:
    name, first = path.name, entries[0].fields
    if "messages" in first or export.recognises(first):
        if len(entries) > 1:
            raise ValueError(f"it goes on after a whole conversation, in {entries[1].place}. Give each its own file")
        if export.recognises(first):
            return export.read(name, first)
        if cline.recognises_session(first):
            return cline.read_session(name, first)
        return request.read(name, listed(required(first, "messages", list)), first)
    if pi.recognises(first):
        return pi.read(name, entries)
    if codex.recognises(first):
        return codex.read(path, entries)
    if claude_code.recognises(first):
        return claude_code.read(name, entries)
    if cline.recognises_task(entries):
        return cline.read_task(name, entries)
    if any("role" in entry.fields for entry in entries):
        return request.read(name, entries, {})
    raise ValueError(next((why for keys, why in _NEIGHBOURS if keys <= first.keys()), f"it is not {_KINDS}"))
