"""What harnesses put into a conversation that neither the user nor a tool wrote.

`speakers` decides who wrote a message by its place in the history. The wordings that the modules in `harnesses` list
are one of its signs, and are all there is to go by for a message that is taken out of its history.
"""

import re
from collections.abc import Iterable, Sequence

from chapters.conversation import own_words
from chapters.conversation.message import Message
from chapters.harnesses import HARNESSES


def _any_of(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(dict.fromkeys(patterns))})"


def _opening_pattern(opening: str) -> str:
    return re.escape(opening) if opening.startswith("\n") else f"^{re.escape(opening)}"


_BLOCKS = {opening: closing for harness in HARNESSES for opening, closing in harness.blocks}
_STATUS_BLOCKS = tuple(block for harness in HARNESSES for block in harness.status_blocks)
_INSTRUCTION_MARKS = tuple(text for harness in HARNESSES for text in harness.instruction_marks)
_INSTRUCTION_MESSAGES = tuple(text for harness in HARNESSES for text in harness.instruction_messages)
_NOTICES = _INSTRUCTION_MESSAGES + tuple(text for harness in HARNESSES for text in harness.notices)
_TAGGED_NOTICES = tuple(text for text in _NOTICES if "]" in text)  # such as "[ERROR] …", which goes on after its tag
_EXACT_NOTICES = tuple(text for harness in HARNESSES for text in harness.exact_notices)
_OUTPUT_PATTERNS = tuple(text for harness in HARNESSES for text in harness.output_patterns)
_OUTPUT_LABELS = tuple(text for harness in HARNESSES for text in harness.output_labels)
_CLEARED_RESULTS = tuple(text for harness in HARNESSES for text in harness.cleared_results)
_UNCHANGED_PATTERNS = tuple(text for harness in HARNESSES for text in harness.unchanged_patterns)
_ATTACHMENTS = tuple(text for harness in HARNESSES for text in harness.attachments)
_EXAMPLE_ENDINGS = tuple(text for harness in HARNESSES for text in harness.example_endings)

_OPENING = re.compile(_any_of(map(_opening_pattern, _BLOCKS)), re.M)
_STANDING = re.compile(_any_of(map(re.escape, _INSTRUCTION_MARKS)))
_OUTPUT = re.compile(rf"\s*{_any_of(_OUTPUT_PATTERNS)}", re.I)
_LABELLED = re.compile(rf"\s*{_any_of(map(re.escape, _OUTPUT_LABELS))}", re.I)
_ENCLOSED = re.compile(r"(?:\[[^\]\n]*\]|<([\w-]+)>.*?</\1>)\s*", re.S)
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
    """The user's own words, even where they came as a tool's result. Empty for any other message."""
    if message.voice:
        return message.voice.words
    if not message.in_user_role or is_output(message):
        return ""
    return own_words.in_request(without_notices(split_injected(message.text)[0]))


def only_answers(message: Message) -> bool:
    """Whether the user's words in a message answer the model's question, so that their request still stands."""
    return bool(message.voice and message.voice.only_answers)


def without_notices(text: str) -> str:
    """What is left of a text after the known notices that it begins with. Only one in brackets or tags has an end."""
    while text.startswith(_NOTICES):
        notice = None if text.startswith(_TAGGED_NOTICES) else _ENCLOSED.match(text)
        text = text[notice.end() :] if notice else ""
    return "" if text in _EXACT_NOTICES else text


def without_status(text: str) -> str:
    """A result without the block that the harness added at its end. One further up may be part of a file."""
    for opening, closing in _STATUS_BLOCKS:
        if text.rstrip().endswith(closing):
            return text[: max(text.rfind(f"\n{opening}"), 0)].rstrip("\n")
    return text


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
    if message.voice:
        return message.voice.is_output
    has_wording = opens_as_output(message.text) or has_output_label(message.text)
    return message.role == "tool" or (message.in_user_role and has_wording)


def opens_as_output(text: str) -> bool:
    """Whether a text begins as only a harness begins a tool's output."""
    return bool(_OUTPUT.match(text))


def has_output_label(text: str) -> bool:
    """Whether a text begins with a label that a harness gives to output, and that a person may write too."""
    return bool(_LABELLED.match(text))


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
