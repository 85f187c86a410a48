"""Codex's rollout files: the items of the Responses API, among events. A fork leaves its past in its parent's file."""

import glob
from collections.abc import Sequence
from itertools import islice, takewhile
from pathlib import Path

from chapters import codec
from chapters.codec import Json
from chapters.conversation import habits, markup
from chapters.dialects.content import texts_of
from chapters.dialects.lenient import object_from
from chapters.features.transcripts.entries import Entry, required, values_in
from chapters.features.transcripts.transcript import Transcript, header_of, left_out, messages_of
from chapters.features.transcripts.unpacking import bounded, unpacked

# Tokens that Codex 0.177 sends. It never saves the tools, and older releases do not save the instructions.
_INSTRUCTIONS, _TOOLS = 4100, 4300
_FOLDERS = ("sessions", "archived_sessions")
_NOT_SAID = ("ghost_snapshot", "compaction", "compaction_summary", "context_compaction")


def recognises(first: Json) -> bool:
    return first.get("type") == "session_meta" or _is_early_head(first)


def read(path: Path, entries: Sequence[Entry]) -> Transcript:
    instructions = texts_of(object_from(entries[0].fields.get("payload")).get("base_instructions"))
    whole, notes = _with_past(path, entries)
    items, counts = _items(whole)
    said = messages_of("responses", items)
    leading = [message.text for message in takewhile(lambda message: message.role == "system", said)]
    return Transcript(
        path.name,
        header_of("\n".join([*instructions, *leading])),
        said[len(leading) :],
        "responses",
        unsaved=_INSTRUCTIONS * (not instructions) + _TOOLS,
        notes=[*notes, *left_out(counts)],
    )


def _is_early_head(first: Json) -> bool:
    """Early releases wrote this line, and then bare items."""
    return {"id", "timestamp", "instructions"} <= first.keys() and "role" not in first


def _with_past(path: Path, entries: Sequence[Entry]) -> tuple[Sequence[Entry], list[str]]:
    seen = set()
    while entries and (base := object_from(object_from(entries[0].fields.get("payload")).get("history_base"))):
        with entries[0].blamed():
            parent, end = required(base, "thread_id", str), required(base, "end_ordinal_exclusive", int)
        found = None if parent in seen else _rollout(path, parent)
        if not found:
            return entries, [f"It goes on from session {parent}, whose file is not with it, so its start is missing."]
        seen.add(parent)
        entries = [*_earlier(found, end), *entries]
    return entries, []


def _rollout(beside: Path, session: str) -> Path | None:
    homes = [folder.parent for folder in beside.resolve().parents if folder.name in _FOLDERS][:1]
    name = f"rollout-*{glob.escape(Path(session).name)}.jsonl*"
    candidates = [*beside.parent.glob(name), *(f for home in homes for at in _FOLDERS for f in (home / at).rglob(name))]
    return next(iter(candidates), None)


def _earlier(path: Path, end: int) -> list[Entry]:
    try:
        with path.open("rb") as file:
            entries = values_in(unpacked(bounded(file))).entries()
        kept = takewhile(lambda entry: required(entry.fields, "ordinal", int) < end, entries)
        return [Entry(f"{entry.place} of {path}", entry.fields) for entry in kept]
    except (OSError, ValueError) as error:
        raise ValueError(f"it goes on from {path}, which cannot be read: {error}") from error


def _items(entries: Sequence[Entry]) -> tuple[list[Json], dict[str, int]]:
    items: list[Json] = []
    undone = summaries = 0
    for entry in entries:
        with entry.blamed() as fields:
            match fields:
                case {"metadata": {"compaction_output": True}}:
                    pass
                case {"type": "response_item"}:
                    items += _item(required(fields, "payload", dict))
                case {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": int(turns)}}:
                    undone += _roll_back(items, turns)
                case {"type": "compacted", "payload": dict(compacted)}:
                    summaries += _undo_compaction(items, compacted)
                case {"type": str()} if "payload" not in fields:
                    items += _item(fields)
    return items, {"turns that were rolled back": undone, "summaries from compaction": summaries}


def _item(item: Json) -> list[Json]:
    match required(item, "type", str):
        case "message":
            required(item, "role", str)
        case "local_shell_call":
            arguments = codec.decode(codec.dumps(item.get("action")))
            return [{"type": "function_call", "call_id": item.get("call_id"), "name": "shell", "arguments": arguments}]
        case "function_call_output" if isinstance(item.get("output"), dict):
            return [item | {"output": item["output"].get("content")}]
        case kind if kind in _NOT_SAID:
            return []
    return [item]


def _roll_back(items: list[Json], turns: int) -> int:
    """Drop the last turns, and return how many there were."""
    requests = (at for at in reversed(range(len(items))) if _is_request(items[at]))
    starts = list(islice(requests, max(turns, 0)))
    del items[min(starts, default=len(items)) :]
    return len(starts)


def _is_request(item: Json) -> bool:
    """Whether the user wrote an item. Codex puts context of its own in their role too."""
    if item.get("role") != "user":
        return False
    [message] = messages_of("responses", [item])
    return bool(message.media or (habits.request_in(message) and not markup.only_elements(message.text)))


def _undo_compaction(items: list[Json], compacted: Json) -> bool:
    """Take out the reply that was the summary. With no history before it, what it kept is all that is left."""
    if not any(item.get("role") == "user" for item in items):
        kept = compacted.get("replacement_history")
        items += [each for item in kept for each in _item(object_from(item))] if isinstance(kept, list) else []
        return False
    last = "".join(texts_of(items[-1].get("content"))) if items[-1].get("role") == "assistant" else ""
    if last and "".join(texts_of(compacted.get("message"))).endswith(f"\n{last}"):
        items.pop()
    return True
