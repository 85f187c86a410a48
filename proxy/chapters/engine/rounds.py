"""The rounds of one reply. The model is asked until it has something that the harness can use.

It is asked again when the window cut it off, when a call holds one of the proxy's markers, and when it only called
hidden tools. Each of these has a bound.
"""

import asyncio

from chapters.conversation import habits
from chapters.conversation.message import Message, ToolCall
from chapters.engine.asking import Asker, Ending
from chapters.engine.hidden import Lookups
from chapters.errors import NoAnswerError
from chapters.window import placeholders, resuming, wording
from chapters.window.reasons import Reason

_MOST_RESUMED = 4
_MOST_SENT_BACK = 3


class Rounds:
    """Decides what becomes of each round, and ends it in the relay and in the view."""

    def __init__(self, asker: Asker) -> None:
        self._asker = asker
        self._session, self._relay, self._write = asker.session, asker.relay, asker.writer.write
        self._request = request = asker.relay.request
        self._lookups = Lookups(asker.session)
        self._allows = request.output_limit
        self._resumed = 0
        self._thought, self._was_writing = "", False  # in the rounds that were cut off
        self._sent_back: list[list[ToolCall]] = []
        # Where no tool can be hidden, a structured reply streams live at the price of a second try.
        self._relay.waits_for_last_round = request.structured and (bool(self._relay.hidden) or not request.stream)

    async def run(self) -> None:
        goes_on = True
        while goes_on:
            ending = await self._asker.ask(self._allows, with_hidden_tools=not self._lookups.are_withdrawn)
            said = self._relay.answer.message()
            if ending.cut:
                goes_on = await self._resume(said, ending)
            else:
                goes_on = await self._send_back(said) or await self._answer_hidden_calls(said)

    async def _resume(self, said: Message, ending: Ending) -> bool:
        """Make room after a round that was cut short, or else end the reply there. Returns whether it goes on."""
        session, relay = self._session, self._relay
        can_resume = ending.by_window and self._can_try_again(said)
        if can_resume and self._resumed < _MOST_RESUMED:
            self._thought += said.reasoning
            # Nothing of a structured reply has been sent, and it has to be written again from its start.
            is_lost = bool(said.calls) or (relay.waits_for_last_round and bool(said.text))
            self._was_writing |= bool(said.text)
            so_far = said.but(text=relay.message().text if self._was_writing else "", reasoning=self._thought)
            if await session.add_notice(resuming.notice(so_far, session.context), is_lost, Reason.CUT_OFF):
                self._resumed += 1
                self._allows = self._allows and max(1, self._allows - ending.generated)
                await self._write(relay.withhold())
                return True
        # At the harness's own limit, a first round is passed on just as the server gave it.
        await self._write(relay.withhold(is_last=True) if can_resume or self._resumed else relay.release())
        self._finish(said.but(calls=relay.message().calls))
        return False

    async def _send_back(self, said: Message) -> bool:
        """Refuse a round's calls if one holds a marker, unless the model insists. Returns whether it did."""
        session, incoming = self._session, self._session.job.incoming
        real = [call for call in said.calls if call.name not in self._relay.hidden]
        if not real or len(self._sent_back) == _MOST_SENT_BACK or not self._can_try_again(said):
            return False
        refused = [(call.name, call.valid_values) for calls in self._sent_back for call in calls]
        new = [call for call in real if (call.name, call.valid_values) not in refused]
        sent = [Message("system", self._request.header.text), *incoming.sent]
        markers = [placeholders.copied_marker(call, sent) if call in new else "" for call in said.calls]
        if not any(markers):
            return False
        texts = [placeholders.refusal(marker, session.context) for marker in markers]
        results = [Message("tool", text, call_id=call.id) for call, text in zip(said.calls, texts, strict=True)]
        if not await session.add_hidden_round(said, results):
            notice = f"[{placeholders.refusal(next(filter(None, markers)), session.context)}]"
            if not await session.add_notice(notice, needs_more=True):
                return False
        self._sent_back.append(real)
        await self._write(self._relay.withhold())
        return True

    async def _answer_hidden_calls(self, said: Message) -> bool:
        """Let a round stand, and answer its hidden calls. Returns whether the model is to be asked again."""
        relay, lookups = self._relay, self._lookups
        hidden = tuple(call for call in said.calls if call.name in relay.hidden)
        real = tuple(call for call in said.calls if call.name not in relay.hidden)
        said = said.but(calls=hidden + real)  # hidden calls first, since their answers precede the harness's
        is_hopeless = lookups.are_withdrawn
        answers = await asyncio.to_thread(lookups.answers, hidden) if hidden else []
        self._asker.record.recalls = lookups.recalls
        await self._write(relay.release())
        if real or not hidden:
            self._finish(said, answers)
            return False
        if is_hopeless:
            await self._give_up(said.text)
            return False
        if not await self._session.add_hidden_round(said, answers):
            lookups.are_withdrawn = True  # there is no room even for the call, so the model is asked without it
        return True

    def _can_try_again(self, said: Message) -> bool:
        """Not with several choices, nor where the harness began the reply itself, nor after some of a fixed format."""
        is_prefilled = habits.ends_in_prefill(self._session.job.incoming.sent)
        is_spoilt = self._request.structured and said.text and not self._relay.waits_for_last_round
        return not (self._request.choices > 1 or is_prefilled or is_spoilt)

    def _finish(self, said: Message, answers: list[Message] | None = None) -> None:
        """Put the last round into the view, unless it was all of the reply: that comes back with the next request."""
        if answers or len(self._relay.rounds) > 1:
            self._session.add_last_round(said, answers or ())

    async def _give_up(self, said: str) -> None:
        if self._request.structured:  # a sentence would not be in the format that was asked for
            raise NoAnswerError(f"The model did not answer. {wording.GAVE_UP}")
        await self._write(self._relay.say(wording.GAVE_UP))
        self._session.add_last_round(Message("assistant", f"{said}\n\n{wording.GAVE_UP}".strip()))
