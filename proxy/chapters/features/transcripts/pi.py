"""pi's session files: a list of entries in version 1, and a tree from version 2."""

from collections.abc import Sequence

from chapters.codec import Json
from chapters.conversation.message import PromptHeader, ToolCall
from chapters.dialects.chat import write_call
from chapters.dialects.content import parts_of, texts_of
from chapters.dialects.lenient import object_from, text_from
from chapters.features.transcripts.entries import Entry, required
from chapters.features.transcripts.transcript import Transcript, header_of, left_out, messages_of
from chapters.features.transcripts.tree import last_branch

_HEADER = 1400  # tokens that pi 1.11 sends; older releases do not save them
_ROLES = ("system", "user", "assistant", "toolResult", "bashExecution", "custom", "hookMessage")
_BRANCH_SUMMARY = (
    "The following is a summary of a branch that this conversation came back from:\n\n<summary>\n{}</summary>"
)


def recognises(first: Json) -> bool:
    return first.get("type") == "session" and "id" in first


def read(name: str, entries: Sequence[Entry]) -> Transcript:
    is_tree = any("parentId" in entry.fields for entry in entries)
    branch = last_branch(entries[1:], "id", lambda each: each.get("parentId")) if is_tree else entries[1:]
    said = [message for entry in branch if (message := _message(entry))]
    # pi never sends again a reply that failed or was stopped.
    sent = [each for each in said if each.get("stopReason") not in ("error", "aborted")]
    header = _header([each for each in sent if each["role"] == "system"])
    counts = {
        "entries on abandoned branches": _count(entries, "message") - _count(branch, "message"),
        "replies that failed or were stopped": len(said) - len(sent),
        "messages in a role that is not known": sum(each["role"] not in _ROLES for each in sent),
        "summaries from compaction": _count(branch, "compaction"),
    }
    messages = messages_of("chat", filter(None, map(_as_chat, sent)))
    return Transcript(name, header, messages, unsaved=_HEADER * (not header.text), notes=left_out(counts))


def _count(entries: Sequence[Entry], kind: str) -> int:
    return sum(entry.fields.get("type") == kind for entry in entries)


def _message(entry: Entry) -> Json | None:
    with entry.blamed() as fields:
        match fields.get("type"):
            case "message":
                message: Json = required(fields, "message", dict)
                required(message, "role", str)
                return message
            case "custom_message":
                return {"role": "user", "content": fields.get("content")}
            case "branch_summary":
                return {"role": "user", "content": _BRANCH_SUMMARY.format(required(fields, "summary", str))}
    return None


def _header(patches: Sequence[Json]) -> PromptHeader:
    """Each system message changes sections of the prompt, and tools, by name."""
    sections: Json = {}
    tools: dict[str, Json] = {}
    for patch in patches:
        sections |= object_from(patch.get("sections"))
        for tool in parts_of(patch.get("toolsRemoved")):
            tools.pop(text_from(tool.get("name")), None)
        tools |= {text_from(tool.get("name")): tool for tool in parts_of(patch.get("toolsAdded"))}
    texts = [*(text for patch in patches for text in texts_of(patch.get("content"))), *sections.values()]
    return header_of("\n\n".join(map(text_from, filter(None, texts))), tools.values())


def _as_chat(message: Json) -> Json | None:
    parts = parts_of(message.get("content"))
    match message["role"]:
        case "user" | "custom" | "hookMessage":
            return {"role": "user", "content": list(map(_part, parts))}
        case "toolResult":
            return {"role": "tool", "tool_call_id": message.get("toolCallId"), "content": list(map(_part, parts))}
        case "bashExecution" if not message.get("excludeFromContext"):
            return {"role": "user", "content": _shell_output(message)}
        case "assistant":
            said = {
                "content": "".join(texts_of(parts)),
                "reasoning_content": "\n".join(text_from(part["thinking"]) for part in parts if part.get("thinking")),
                "tool_calls": [_call(part) for part in parts if part.get("type") == "toolCall"],
            }
            return {"role": "assistant"} | {name: each for name, each in said.items() if each} if parts else None
    return None


def _part(part: Json) -> Json:
    if part.get("type") != "image":
        return part
    return {"type": "image_url", "image_url": {"url": f"data:{part.get('mimeType')};base64,{part.get('data')}"}}


def _call(part: Json) -> Json:
    call = ToolCall(text_from(part.get("id")), text_from(part.get("name")), "")
    return write_call(call.with_values(part.get("arguments") or {}))


def _shell_output(ran: Json) -> str:
    """A command that the user ran, as pi words it for the model."""
    output = f"```\n{ran['output']}\n```" if ran.get("output") else "(no output)"
    failure = f"\n\nCommand exited with code {ran['exitCode']}" if ran.get("exitCode") else ""
    return f"Ran `{ran.get('command')}`\n{output}" + ("\n\n(command cancelled)" if ran.get("cancelled") else failure)
