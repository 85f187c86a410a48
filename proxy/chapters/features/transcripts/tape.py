"""The conversations on a tape."""

from collections.abc import Iterator, Sequence

from chapters import codec
from chapters.conversation.commands import without_commands
from chapters.conversation.identity import fingerprint
from chapters.conversation.message import Message
from chapters.features.transcripts.transcript import Transcript, as_chat, header_of
from chapters.tapes.exchange import Exchange
from chapters.tapes.reading import Spoken, spoken
from chapters.tapes.v1.views import TOC
from chapters.window.wording import RECALL_TOOL


def read(name: str, exchanges: Sequence[Exchange]) -> Iterator[Transcript]:
    """Each request continues the conversation that got its last reply, and adds what follows that.

    So the views on a version 1 tape give whole conversations too.
    """
    conversations: list[tuple[Spoken, list[Message]]] = []
    waiting: dict[bytes, list[Message]] = {}
    for exchange in exchanges:
        if not (said := spoken(exchange)) or not said.round.complete:
            continue
        view = said.messages
        last = next((at for at in reversed(range(len(view))) if view[at].role == "assistant"), None)
        if last is not None and (history := waiting.pop(fingerprint(view[last]), None)):
            history += view[last + 1 :]
        elif waiting and view and view[0].text.startswith(TOC):  # the continuation shortened that reply
            history = waiting.pop(next(reversed(waiting)))
            history += view[(last or 0) + 1 :]
        else:
            conversations.append((said, history := list(view)))
        history.append(said.round.message())
        waiting[fingerprint(history[-1])] = history
    for number, (first, history) in enumerate(conversations, 1):
        for_the_model = [message for message in without_commands(history) if not message.omitted]
        header = first.request.header
        yield Transcript(
            name if len(conversations) == 1 else f"{name}#{number}",
            header_of(header.text, map(codec.loads, header.tools)),
            list(map(as_chat, _without_recalls(for_the_model))),
            as_sent=True,
        )


def _without_recalls(history: Sequence[Message]) -> Iterator[Message]:
    hidden = {call.id for message in history for call in message.calls if call.name == RECALL_TOOL}
    for message in history:
        calls = tuple(call for call in message.calls if call.id not in hidden)
        if message.call_id not in hidden and (calls or not message.calls):
            yield message.but(calls=calls)
