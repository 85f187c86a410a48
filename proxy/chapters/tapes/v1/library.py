"""The reply that a harness got, made again from the server's rounds on a version 1 tape."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from chapters import codec
from chapters.backends.overflow import overflow_in, pool_is_full
from chapters.conversation.commands import unanswered_command
from chapters.dialects.base import server_error
from chapters.errors import ServerError
from chapters.redaction import v1
from chapters.tapes import counting
from chapters.tapes.answer import Answer, Chunk
from chapters.tapes.difference import Comparison
from chapters.tapes.exchange import Exchange
from chapters.tapes.masks import ALL_READY, Masks
from chapters.tapes.matching import Library, Nearest
from chapters.tapes.request import NOT_JSON, RawRequest, TapedRequest, part_of, taped_form
from chapters.tapes.v1.views import HIDDEN_TOOLS, NEWEST, Conversation, View

_GAVE_UP = "I reached the limit on lookups in the archive for one reply, before finding an answer."
_RETRIES = 4
_MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError)


def _comparing(masks: Masks) -> Comparison:
    return Comparison(masks, v1.redact_json)


class V1Library:
    """The exchanges of a version 1 tape, and which of them have been played. It is for one thread at a time."""

    def __init__(self, exchanges: Sequence[Exchange], masks: Masks) -> None:
        self._exchanges = exchanges
        self._masks = masks
        self._comparison = _comparing(masks)
        self._played: set[int] = set()

    def take(self, request: RawRequest, asked: TapedRequest) -> Exchange | None:
        """The exchange as the harness had it, with the recorded ones as its server's side."""
        if not self._exchanges:
            return None
        sent = Conversation.of(asked)
        if sent:
            return None if unanswered_command(sent.messages) is not None else self._converse(sent)
        if NOT_JSON in asked.fields:
            digest = codec.sha256(codec.encode(v1.redact(request.without_boundary.decode("latin-1"))))
            asked = replace(asked, fields={NOT_JSON: part_of(f"<not JSON, SHA-256 {digest}>")})
        found = self._others.take(asked)
        return found and replace(found, answer=counting.expanded(asked, found.answer))

    def leaves_to_proxy(self, request: RawRequest) -> bool:
        """Whether it is a command or a count, which the proxy answered without asking the model."""
        if not self._exchanges:
            return False
        asked = taped_form(request)
        sent = Conversation.of(asked)
        return unanswered_command(sent.messages) is not None if sent else asked.route.endswith("/count_tokens")

    def nearest(self, asked: TapedRequest) -> Nearest | None:
        sent = Conversation.of(asked)
        firsts = [(exchange, view) for exchange, view in self._views if not view.awaits]
        if not (sent and firsts):
            return self._others.nearest(asked)

        loosely = _comparing(Masks([*self._masks.given, ALL_READY]))

        def distance(pair: tuple[Exchange, View]) -> tuple[bool, bool, bool]:
            found = pair[1].difference(sent, loosely)
            return bool(found), bool(found and found.place == NEWEST), pair[0].number in self._played

        exchange, view = min(firsts, key=distance)
        return Nearest(exchange.number, lambda masks: view.difference(sent, _comparing(masks)))

    @cached_property
    def _views(self) -> list[tuple[Exchange, View]]:
        recorded = ((exchange, Conversation.of(exchange.taped)) for exchange in self._exchanges)
        return [(exchange, View(conversation)) for exchange, conversation in recorded if conversation]

    @cached_property
    def _others(self) -> Library:
        conversations = {exchange.number for exchange, _ in self._views}
        return Library([each for each in self._exchanges if each.number not in conversations], self._masks, _comparing)

    def _converse(self, sent: Conversation) -> Exchange | None:
        attempts, view = self._attempts(sent, [])
        while attempts and attempts[-1].answer.end == "hung_up":
            again = self._attempts(sent, [])  # the harness that gave up waiting will not have to wait this time
            if not again[0]:
                break
            attempts, view = again
        if not view:
            return None
        reply, rounds = _Reply(sent, view), list(attempts)
        while attempts:
            hidden_calls = reply.add(attempts[-1].answer)
            attempts = self._attempts(sent, hidden_calls)[0] if hidden_calls else []
            rounds += attempts
            if hidden_calls and not attempts:
                reply.give_up()
        return Exchange(rounds[0].number, rounds[0].time, sent.taped, reply.answer, rounds)

    def _attempts(self, sent: Conversation, awaits: list[str]) -> tuple[list[Exchange], View | None]:
        """Play one round, with any refusals before it after which the proxy tried again."""
        attempts: list[Exchange] = []
        found = None
        for exchange, view in self._views:
            if exchange.number in self._played or view.awaits != awaits or view.difference(sent, self._comparison):
                continue
            self._played.add(exchange.number)
            attempts.append(exchange)
            found = view
            if len(attempts) > _RETRIES or not _was_tried_again(exchange.answer):
                break
        return attempts, found


class _Reply:
    """The harness's `answer`, which is whole once a round has called no hidden tool or has failed."""

    def __init__(self, sent: Conversation, view: View) -> None:
        self._sent = sent
        self._relay = sent.dialect.relay(sent.request, HIDDEN_TOOLS if view.offers_hidden_tools else ())
        self._relay.waits_for_last_round = sent.request.structured and view.offers_hidden_tools
        self._chunks: list[Chunk] = []
        self._waited = 0
        kind = "text/event-stream" if sent.request.stream else "application/json"
        self.answer = Answer(200, {"content-type": kind}, chunks=self._chunks)

    def add(self, answer: Answer) -> list[str]:
        """Take a round, and return the ids of its hidden calls if the harness must wait for another."""
        try:
            self._relay_round(answer)
        except ServerError as error:
            self._fail(error, answer)
            return []
        said = self._relay.round
        if said.calls and not said.cut_short and all(call.name in self._relay.hidden for call in said.calls):
            return [call.id for call in said.calls]
        self._write(self._relay.finish())
        return []

    def give_up(self) -> None:
        if self._sent.request.structured:
            self._fail(ServerError(f"The model did not answer. {_GAVE_UP}"), Answer())
        else:
            self._write(self._relay.say(_GAVE_UP) + self._relay.finish())

    def _relay_round(self, answer: Answer) -> None:
        self._relay.begin()
        self._waited += answer.wait
        if answer.status != 200:
            raise _error_in(answer)
        try:
            for pause, data in answer.chunks:
                self._waited += pause
                if self._sent.request.stream:
                    self._write(self._relay.event(data) + self._relay.held_calls())  # that release held none back
                elif answer.end == "complete":
                    self._relay.whole(data)
        except _MISSHAPEN as error:
            raise ServerError(f"The model server's answer is not in the API's shape: {error!r}") from error
        if answer.end != "complete":
            raise ServerError(answer.failure)
        if not self._relay.answer.complete:
            raise ServerError("The model server ended its answer before it was complete.")
        self._write(self._relay.release())

    def _write(self, data: bytes) -> None:
        if data:
            self._chunks.append((self._waited, data))
            self._waited = 0

    def _fail(self, error: ServerError, answer: Answer) -> None:
        if self._chunks:
            self._write(self._relay.failure(error))
        else:
            self._write(codec.dumps(self._sent.dialect.error(error)))
            headers = answer.headers | {"content-type": "application/json"}
            self.answer = replace(self.answer, status=error.status, headers=headers)


def _error_in(answer: Answer) -> ServerError:
    if not answer.status:
        return ServerError(answer.failure)
    with suppress(ValueError):
        return server_error(codec.loads(answer.body), answer.status)
    return server_error(answer.body.decode(errors="replace").strip(), answer.status)


def _was_tried_again(answer: Answer) -> bool:
    """Whether it is a refusal that the proxy could put right. Some servers send that as a stream's first event."""
    if answer.status == 200:
        first = answer.chunks[0][1] if answer.chunks else b""
        if b'"error"' not in first and not first.startswith(b"error:"):
            return False
        answer = answer.with_body(first[first.find(b"{") :])
    error = _error_in(answer)
    return bool(overflow_in(error) or pool_is_full(error))
