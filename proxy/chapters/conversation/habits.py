"""What harnesses put into a conversation that neither the user nor a tool wrote.

These are matched by their wording, since nothing on the wire marks them. Wording that no module in `harnesses` lists
is treated as ordinary text, which costs cache hits or a tidy TOC but never data.
"""

import re
from collections.abc import Iterable, Sequence

from chapters.conversation.message import Message
from chapters.harnesses import HARNESSES


def _any_of(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(dict.fromkeys(patterns))})"


def _opening_pattern(opening: str) -> str:
    return re.escape(opening) if opening.startswith("\n") else f"^{re.escape(opening)}"


_BLOCKS = {opening: closing for harness in HARNESSES for opening, closing in harness.blocks}
_INSTRUCTION_MARKS = tuple(text for harness in HARNESSES for text in harness.instruction_marks)
_INSTRUCTION_MESSAGES = tuple(text for harness in HARNESSES for text in harness.instruction_messages)
_NOTICES = _INSTRUCTION_MESSAGES + tuple(text for harness in HARNESSES for text in harness.notices)
_EXACT_NOTICES = tuple(text for harness in HARNESSES for text in harness.exact_notices)
_OUTPUT_PATTERNS = tuple(text for harness in HARNESSES for text in harness.output_patterns)
_CLEARED_RESULTS = tuple(text for harness in HARNESSES for text in harness.cleared_results)
_UNCHANGED_PATTERNS = tuple(text for harness in HARNESSES for text in harness.unchanged_patterns)
_ATTACHMENTS = tuple(text for harness in HARNESSES for text in harness.attachments)
_EXAMPLE_ENDINGS = tuple(text for harness in HARNESSES for text in harness.example_endings)

_OPENING = re.compile(_any_of(map(_opening_pattern, _BLOCKS)), re.M)
_STANDING = re.compile(_any_of(map(re.escape, _INSTRUCTION_MARKS)))
_OUTPUT = re.compile(rf"\s*{_any_of(_OUTPUT_PATTERNS)}", re.I)
_UNCHANGED = re.compile(rf"\s*(?:<system-reminder>\s*)?{_any_of(_UNCHANGED_PATTERNS)}")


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


def request_in(message: Message) -> str:
    """The user's own words; empty for a harness's notice, a tool's output and any other role."""
    if not message.in_user_role or is_output(message):
        return ""
    own, _ = split_injected(message.text)
    return "" if own.startswith(_NOTICES) or own in _EXACT_NOTICES else own


def standing_instructions(message: Message, opening: bool) -> list[str]:
    """Injected text that stays in force: instruction files, and reminders in the `opening` before the first reply."""
    if message.role == "system" or (message.in_user_role and message.text.startswith(_INSTRUCTION_MESSAGES)):
        return [message.text]
    if not message.in_user_role or is_output(message):
        return []
    blocks = split_injected(message.text)[1]
    return [block for block in blocks if _STANDING.search(block) or (opening and block.startswith("<system-reminder>"))]


def is_output(message: Message) -> bool:
    """Whether a message holds a tool's output. Agents that make no tool calls get it back as user text."""
    return message.role == "tool" or (message.in_user_role and bool(_OUTPUT.match(message.text)))


def is_blanked(message: Message) -> bool:
    return message.role == "tool" and len(message.text) < 200 and message.text.strip().startswith(_CLEARED_RESULTS)


def says_unchanged(message: Message) -> bool:
    return message.role == "tool" and len(message.text) < 2000 and bool(_UNCHANGED.match(message.text))


def is_reminder(message: Message) -> bool:
    """Whether the harness wrote all of a message. It may drop such a message once it is no longer the last."""
    return message.role == "system" or (message.in_user_role and not (is_output(message) or request_in(message)))


def ends_in_prefill(messages: Sequence[Message]) -> bool:
    """Whether the last message is the start of a reply for the model to complete. The next request will lack it."""
    last = messages[-1]
    return len(messages) > 1 and last.from_model and not last.calls and last.ceiling < 2000


def split_attachments(messages: Sequence[Message]) -> tuple[list[Message], list[tuple[int, Message]]]:
    """Separate the history from the messages that a harness moves or rewrites on every request, and its examples.

    The examples teach the edit format, so they must stay in view, and the user asked for none of them.
    Each attachment comes with the number of the history message that it stands before.
    """
    history: list[Message] = []
    attached: list[tuple[int, Message]] = []
    examples = _count_examples(messages)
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


def _count_examples(messages: Sequence[Message]) -> int:
    """The number of leading messages that are examples, with the one that ends them and its answer."""
    for index, message in enumerate(messages[:8]):
        if message.text.startswith(_EXAMPLE_ENDINGS):
            return index + 2
    return 0
