"""Claude Code's session files: a tree of entries, in which a reply has one for each of its blocks."""

from collections.abc import Iterator, Sequence

from chapters.codec import Json
from chapters.dialects.content import parts_of, texts_of
from chapters.dialects.lenient import object_from, text_from
from chapters.features.transcripts.entries import Entry, required
from chapters.features.transcripts.transcript import Transcript, header_of, left_out, messages_of
from chapters.features.transcripts.tree import last_branch

# Tokens that Claude Code 2.1.358 sends. Older releases save neither.
_SYSTEM_PROMPT, _TOOLS = 1600, 8800
_MARKS = {"parentUuid", "leafUuid", "sessionId", "snapshot"}


def recognises(first: Json) -> bool:
    return "type" in first and "role" not in first and not _MARKS.isdisjoint(first)


def read(name: str, entries: Sequence[Entry]) -> Transcript:
    linked = _linked(entries)
    own = [entry for entry in linked if not entry.fields.get("isSidechain")] or linked  # or it is a subagent's file
    branch = list(_with_parallel_calls(own, set(_resumed(own))))
    turns, summaries = _turns(branch)
    snapshot = _prompt_snapshot(branch)
    tools = [object_from(tool.get("schema")) for tool in parts_of(snapshot.get("tools"))]
    header = header_of("\n\n".join(texts_of(snapshot.get("systemPrompt"))), tools)
    counts = {
        "entries on abandoned branches": _spoken(own) - _spoken(branch),
        "entries of subagents": _spoken(linked) - _spoken(own),
        "summaries from compaction": summaries,
    }
    unsaved = _SYSTEM_PROMPT * (not header.text) + _TOOLS * (not tools)
    return Transcript(name, header, messages_of("messages", turns), "messages", unsaved=unsaved, notes=left_out(counts))


def _linked(entries: Sequence[Entry]) -> list[Entry]:
    """The entries that are in the tree. One that was saved twice comes once."""
    linked: dict[str, Entry] = {}
    for entry in entries:
        with entry.blamed() as fields:
            if _is_spoken(entry):
                required(required(fields, "message", dict), "content", object)
            if _is_spoken(entry) or "parentUuid" in fields:
                linked.setdefault(required(fields, "uuid", str), entry)
    return list(linked.values())


def _resumed(entries: Sequence[Entry]) -> list[Entry]:
    """The branch of the last thing said. It runs through each compaction, to the history that was summarised."""
    end = max((at for at, entry in enumerate(entries, 1) if _is_spoken(entry)), default=0)
    while end < len(entries) and entries[end].fields.get("parentUuid") == entries[end - 1].fields["uuid"]:
        end += 1
    return last_branch(entries[:end], "uuid", lambda each: each.get("parentUuid") or each.get("logicalParentUuid"))


def _with_parallel_calls(entries: Sequence[Entry], branch: set[Entry]) -> Iterator[Entry]:
    """A result hangs from its own call, so a reply with several calls forks the tree. All those forks were sent."""
    answered = {call for entry in branch for call in _ids(entry, "tool_result", "tool_use_id")}
    waiting: set[str] = set()
    reached: set[str] = set()  # what was taken, and the notes that hang from it
    beside: set[str] = set()
    reply = ""
    for entry in entries:
        fields, results = entry.fields, _ids(entry, "tool_result", "tool_use_id")
        if entry not in branch:
            parent = text_from(fields.get("parentUuid"))
            if parent in reached and not _is_spoken(entry):
                reached.add(fields["uuid"])
            goes_on = parent in reached and reply and _reply_id(entry) == reply
            is_added = parent in beside and (fields.get("isMeta") or fields.get("type") == "attachment")
            if not (goes_on or is_added or results & waiting):
                continue
            beside.add(fields["uuid"])
        reached.add(fields["uuid"])
        reply = _reply_id(entry) or reply
        waiting |= _ids(entry, "tool_use", "id") - answered
        waiting -= results
        yield entry


def _turns(branch: Sequence[Entry]) -> tuple[list[Json], int]:
    """The turns as Claude Code sends them, and the number of summaries that were left out."""
    turns: list[Json] = []
    reply: list[Json] = []
    reply_id, summaries = "", 0
    for entry in branch:
        role, blocks = "assistant" if entry.fields.get("type") == "assistant" else "user", _blocks(entry)
        if entry.fields.get("isCompactSummary") and reply:  # with no reply before it, it is all that is left
            summaries += 1
        elif reply_id and _reply_id(entry) == reply_id:  # a result may be saved before its reply has ended
            reply += blocks
        elif blocks:
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += blocks
            if role == "assistant":
                reply, reply_id = turns[-1]["content"], _reply_id(entry)
    return turns, summaries


def _blocks(entry: Entry) -> list[Json]:
    """What the model got from an entry, or wrote in it."""
    match entry.fields:
        case {"isApiErrorMessage": True} | {"message": {"model": "<synthetic>"}}:
            return []
        case {"type": "user" | "assistant", "message": {"content": content}}:
            return parts_of(content)
        case {"type": "attachment", "rendered": list(rendered)}:
            return [block for each in rendered for block in parts_of(object_from(each).get("content"))]
        case {"attachment": {"type": "queued_command", "prompt": prompt}}:  # typed while the model worked
            return parts_of(prompt)
    return []


def _prompt_snapshot(branch: Sequence[Entry]) -> Json:
    attached = (object_from(entry.fields.get("attachment")) for entry in branch)
    snapshots = [each for each in attached if each.get("type") == "prompt_snapshot"]
    return max(snapshots, key=lambda snapshot: "tools" in snapshot, default={})


def _is_spoken(entry: Entry) -> bool:
    return entry.fields.get("type") in ("user", "assistant")


def _spoken(entries: Sequence[Entry]) -> int:
    return sum(map(_is_spoken, entries))


def _reply_id(entry: Entry) -> str:
    return text_from(entry.fields["message"].get("id")) if entry.fields.get("type") == "assistant" else ""


def _ids(entry: Entry, kind: str, field: str) -> set[str]:
    return {text_from(block.get(field)) for block in _blocks(entry) if block.get("type") == kind}
