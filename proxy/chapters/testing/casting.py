"""Making a transcript fit to play: in Chat Completions form, with stand-ins for what its file does not hold."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from chapters.conversation.message import Message, Tool
from chapters.dialects.chat import write_message, write_tool
from chapters.errors import ChaptersError
from chapters.features.transcripts.transcript import Transcript, as_chat

# Words that are a token each to any tokenizer, so that a count of them is a count of tokens.
_FILLER = (" this", " text", " stands", " in", " for", " the", " rules", " that", " were", " not", " saved", ".")


def playable(found: Iterable[Transcript], header_tokens: int | None, tell: Callable[[str], None]) -> list[Transcript]:
    """Those that have a reply to play. `tell` hears what is skipped and what is assumed."""
    ready = []
    for transcript in found:
        assumed = ["It has no reply to a request, so it is skipped."]
        if transcript.replies:
            whole, assumed = _completed(transcript, header_tokens)
            ready.append(whole)
        for sentence in assumed:
            tell(f"{transcript.name}: {sentence}")
    if not ready:
        raise ChaptersError("No assistant message answers a request, so there is nothing to play.")
    return ready


def _completed(transcript: Transcript, header_tokens: int | None) -> tuple[Transcript, list[str]]:
    """The transcript, and a sentence for each thing that was assumed.

    A header takes up the window, and tools decide how the proxy offers recall, so neither can simply be absent.
    `header_tokens` is the size of the part that the file lacks, if that is known better than its harness's usual size.
    """
    header, messages, assumed = transcript.header, transcript.messages, []
    called = [] if header.tools else sorted({call.name for message in messages for call in message.calls})
    missing = {"system prompt": not header.text, "tool schemas": not header.tools and (called or transcript.unsaved)}
    if lacks := [part for part, is_missing in missing.items() if is_missing]:
        tokens = transcript.unsaved if header_tokens is None else header_tokens
        tools = tuple(write_tool(Tool(name, "", {"type": "object"})) for name in called)
        header = replace(header, tools=header.tools or tools)
        if tokens:
            text = header.text + "".join(_FILLER[at % len(_FILLER)] for at in range(tokens))
            header = replace(header, wire=(write_message(Message("system", text)),), text=text)
        size = f"{tokens:,} tokens of filler stand in" if tokens else "no room is taken for that"
        assumed.append(f"It has no {' or '.join(lacks)}, so {size} (--header-tokens).")
    if not transcript.as_sent:
        if any(message.media for message in messages):
            assumed.append("Its images and other attachments are not played.")
        messages = list(map(as_chat, messages))
    return replace(transcript, header=header, messages=messages, dialect="chat"), assumed
