"""Version 1 of the fingerprint: a hash of what a message means, without what a harness moves around in it.

Stored keys are made from this, so nothing here may change. That is why it has its own copy of the injected blocks,
while the list in `habits` is free to grow. `identity.FINGERPRINTS` says how to add a version.
"""

import hashlib
import json
import re

from chapters.codec import encode
from chapters.conversation.message import Message, ToolCall

# Opening -> closing. An empty closing runs to the end of the message.
_BLOCKS = {
    "<system-reminder>": "</system-reminder>",
    "<environment_details>": "</environment_details>",
    "<environment_context>": "</environment_context>",
    "<user_instructions>": "</user_instructions>",
    "<turn-context>": "</turn-context>",
    "# AGENTS.md instructions": "</INSTRUCTIONS>",
    "\n\n# *SEARCH/REPLACE block* Rules:": "",
    "\n\n# File editing rules:\n\nReturn edits similar to unified diffs": "",
    "\n\nTo suggest changes to a file you MUST return the entire content": "",
}
_OPENING = re.compile("|".join(("" if opening[0] == "\n" else "^") + re.escape(opening) for opening in _BLOCKS), re.M)
_BLOCK_START = 20  # characters that stand for a message which is nothing but injected blocks


def fingerprint(message: Message) -> bytes:
    if message.role == "tool":
        text = _result_text(message.text)
    elif message.role == "user":
        text = _user_text(message)
    else:
        text = message.text.strip()
    calls = (part for call in message.calls for part in (call.id, call.name, _canonical_arguments(call)))
    return hash_parts(message.role, message.call_id, text, *calls, *(media.source for media in message.media))


def hash_parts(*parts: str) -> bytes:
    digest = hashlib.sha256()
    for part in map(encode, parts):
        digest.update(b"%d:" % len(part))
        digest.update(part)
    return digest.digest()[:16]


def _result_text(text: str) -> str:
    """Return a tool's result without a reminder at its end."""
    text = text.rstrip()
    if not text.endswith("</system-reminder>"):
        return text
    return text.rpartition("\n<system-reminder>")[0].rstrip() or text


def _user_text(message: Message) -> str:
    """Return a user message's text without its injected blocks."""
    text, position = message.text, 0
    own, first_block = [], ""
    while opening := _OPENING.search(text, position):
        closing = _BLOCKS[opening[0]]
        end = text.find(closing, opening.end()) if closing else len(text)
        if end < 0:
            break
        own.append(text[position : opening.start()])
        position = end + len(closing)
        first_block = first_block or text[opening.start() : position]
    written = "".join([*own, text[position:]]).strip()
    return written if written or message.media else first_block[:_BLOCK_START]


def _canonical_arguments(call: ToolCall) -> str:
    if call.values is None:
        return call.arguments.strip() or "{}"
    return json.dumps(call.values, sort_keys=True)
