"""Messages that are addressed to the proxy and not to the model."""

import re
from collections.abc import Iterator, Sequence

from chapters.conversation import habits
from chapters.conversation.message import Message

PREFIX = "::chapters"
RECEIPT = "[chapters]"

_COMMAND = re.compile(rf'("?){PREFIX}(\s.*)?\1', re.S)  # `opencode run` puts quotes around what was typed


def command_in(message: Message) -> str | None:
    """What follows the prefix, if the message is a command and nothing else but injected blocks."""
    if message.role != "user" or PREFIX not in message.text or message.media or habits.is_output(message):
        return None
    match = _COMMAND.fullmatch(habits.request_in(message))
    return (match[2] or "").strip() if match else None


def unanswered_command(messages: Sequence[Message]) -> str | None:
    """The command that a history ends on. Some harnesses put notices after what the user typed."""
    for message in reversed(messages):
        if message.role in ("assistant", "tool"):
            break
        if habits.request_in(message):
            return command_in(message)
    return None


def without_commands(messages: Sequence[Message]) -> Sequence[Message]:
    """Return the messages with each command and its receipt omitted. Numbers and standing instructions are kept."""
    commands = [at for at, message in enumerate(messages) if message.role == "user" and command_in(message) is not None]
    if not commands:
        return messages
    masked = list(messages)
    for at in commands:
        masked[at] = Message(
            "user", "\n".join(habits.standing_instructions(messages[at], opening=at == 0)), omitted=True
        )
        reply = next((n for n in range(at + 1, len(messages)) if messages[n].role == "assistant"), None)
        if reply and messages[reply].text.lstrip().startswith(RECEIPT) and not messages[reply].calls:
            masked[reply] = Message("assistant", omitted=True)
    return masked


def instructions_in(messages: Sequence[Message]) -> Iterator[tuple[int, str]]:
    """Each block of standing instructions with its message's number, including those that an omitted command kept."""
    opening = True
    for number, message in enumerate(messages, 1):
        opening = opening and not message.from_model
        blocks = [message.text] if message.omitted else habits.standing_instructions(message, opening)
        yield from ((number, block) for block in blocks)
