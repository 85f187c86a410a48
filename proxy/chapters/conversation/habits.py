"""What harnesses put into a conversation that neither the user nor a tool wrote.

These are matched by their wording, since nothing on the wire marks them. Wording that is not listed is treated as
ordinary text, which costs cache hits or a tidy TOC but never data.
"""

import re
from collections.abc import Sequence

from chapters.conversation.message import Message

# Opening -> closing. An empty closing runs to the end of the message: aider's reminder of its edit format.
_BLOCKS = {
    **{
        f"<{tag}>": f"</{tag}>"
        for tag in (
            "system-reminder",
            "environment_details",
            "environment_context",
            "user_instructions",
            "turn-context",
        )
    },
    "# AGENTS.md instructions": "</INSTRUCTIONS>",
    "\n\n# *SEARCH/REPLACE block* Rules:": "",
    "\n\n# File editing rules:\n\nReturn edits similar to unified diffs": "",
    "\n\nTo suggest changes to a file you MUST return the entire content": "",
}
_OPENING = re.compile("|".join(("" if opening[0] == "\n" else "^") + re.escape(opening) for opening in _BLOCKS), re.M)
_STANDING = re.compile(
    r"AGENTS\.md|CLAUDE\.md|QWEN\.md|<user_instructions>|<INSTRUCTIONS>|Instructions from:|<environment_context>"
)
_RUNTIME_CONTEXT = "Current runtime context. This snapshot supersedes"  # dsh's, which has no tag around it
_END_OF_EXAMPLES = "I switched to a new code base. Please don't consider the above files"  # aider's
_UPDATED = "I updated the files."  # aider's, but only as a whole message: people begin with it too
_NOTICES = (
    _RUNTIME_CONTEXT,
    "<task-notification>",
    "<local-command-",
    "<command-name>",
    "<command-message>",
    "<turn_aborted>",
    "[Request interrupted by user",
    "Base directory for this skill:",
    "I committed the changes with git hash",
    "I added these files to the chat:",
)
_OBSERVATION = re.compile(
    r"\s*(observation:|<returncode>|<tool_response>|\[\w+( for [^\n]{1,300})?\] Result:"
    r"|I ran this command:\n\n(?s:.*?)\n\nAnd got this output:"
    r"|Attached (image\(s\)|media) from tool result:)",  # Chat Completions has no place for an image in a result
    re.I,
)
_BLANKS = ("[Old tool result content cleared]", "[Old inline media cleared:")
_UNCHANGED = re.compile(
    r"\s*(<system-reminder>\s*)?(File unchanged since last read\.|Wasted call — file unchanged"
    r"|\[File [^\n]{1,500} unchanged since last read)"
)
_ATTACHMENTS = (
    "Here are some READ ONLY files, provided for your reference.",
    "Here are summaries of some files present in my git repository.",
    "I have *added these files to the chat* so you can go ahead and edit them.",
    "Don't try and edit any existing code without asking me to add the files to the chat!",
    "I am not sharing any files that you can edit yet.",
)


def split_injected(text: str) -> tuple[str, list[str]]:
    """What the author wrote, and the blocks that the harness put around it."""
    own, blocks, position = [], [], 0
    while opening := _OPENING.search(text, position):
        closing = _BLOCKS[opening[0]]
        end = text.find(closing, opening.end()) if closing else len(text)
        if end < 0:
            break
        own.append(text[position : opening.start()])
        position = end + len(closing)
        blocks.append(text[opening.start() : position])
    return "".join([*own, text[position:]]).strip(), blocks


def without_reminder(result: str) -> str:
    """A tool result without the reminder that a harness hung on its end."""
    if not result.rstrip().endswith("</system-reminder>"):
        return result
    return result.rpartition("\n<system-reminder>")[0].rstrip() or result


def request_in(message: Message) -> str:
    """The user's own words; empty for a harness's notice, a tool's output and any other role."""
    if not message.in_user_role or is_output(message):
        return ""
    own, _ = split_injected(message.text)
    return "" if own.startswith(_NOTICES) or own == _UPDATED else own


def standing_instructions(message: Message, opening: bool) -> list[str]:
    """Injected text that stays in force: instruction files, and reminders in the `opening` before the first reply."""
    if message.role == "system" or (message.in_user_role and message.text.startswith(_RUNTIME_CONTEXT)):
        return [message.text]
    if not message.in_user_role or is_output(message):
        return []
    blocks = split_injected(message.text)[1]
    return [block for block in blocks if _STANDING.search(block) or (opening and block.startswith("<system-reminder>"))]


def is_output(message: Message) -> bool:
    """Agents that use no tool calls get their commands' output back as user text."""
    return message.role == "tool" or (message.in_user_role and bool(_OBSERVATION.match(message.text)))


def is_blanked(message: Message) -> bool:
    return message.role == "tool" and len(message.text) < 200 and message.text.strip().startswith(_BLANKS)


def says_unchanged(message: Message) -> bool:
    return message.role == "tool" and len(message.text) < 2000 and bool(_UNCHANGED.match(message.text))


def is_reminder(message: Message) -> bool:
    """A message that is all the harness's, and that it may send only while it is the last."""
    return message.role == "system" or (message.in_user_role and not (is_output(message) or request_in(message)))


def ends_in_prefill(messages: Sequence[Message]) -> bool:
    """A few words put in the model's mouth. They are no step, and the next request will not have them."""
    last = messages[-1]
    return len(messages) > 1 and last.from_model and not last.calls and last.ceiling < 2000


def split_attachments(messages: Sequence[Message]) -> tuple[list[Message], list[tuple[int, Message]]]:
    """Part the history from the messages that aider moves or rewrites on every request, and from its examples.

    The examples teach the edit format, so they must stay in view, and the user asked for none of them.
    Each attachment comes with the number of the history message that it stands before.
    """
    history: list[Message] = []
    attached: list[tuple[int, Message]] = []
    examples = next((at + 2 for at, one in enumerate(messages[:8]) if one.text.startswith(_END_OF_EXAMPLES)), 0)
    moving = [index < examples for index in range(len(messages))]
    for index, message in enumerate(messages[:-1]):
        if message.in_user_role and message.text.startswith(_ATTACHMENTS):
            answer = messages[index + 1]
            moving[index] = moving[index + 1] = answer.from_model and answer.text.startswith("Ok")
    if len(messages) > 1 and messages[-1].role == "system":
        moving[-1] = True
    for message, moves in zip(messages, moving, strict=True):
        if moves:
            attached.append((len(history) + 1, message))
        else:
            history.append(message)
    return (history, attached) if history else (list(messages), [])
