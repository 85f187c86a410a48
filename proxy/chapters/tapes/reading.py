"""What a tape says, for people: its exchanges as conversation, its totals, and how it differs from another."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Message
from chapters.dialects import DIALECTS
from chapters.dialects.base import Request, Round
from chapters.errors import ChaptersError, ServerError
from chapters.tapes import file
from chapters.tapes.difference import ABSENT, Comparison, Difference
from chapters.tapes.exchange import Exchange
from chapters.tapes.masks import Masks

_SUFFIXES = (".tape", *file.TEXT_SUFFIXES)


@dataclass(frozen=True)
class Spoken:
    """An exchange that holds a conversation. `round` is the reply, as far as it came."""

    request: Request
    messages: list[Message]
    round: Round


@dataclass(frozen=True)
class Summary:
    path: str
    bytes: int
    exchanges: int
    replies: int
    prompt_tokens: int
    cached_tokens: int
    seconds: float
    models: list[str]


@dataclass(frozen=True)
class Row:
    """An exchange in brief. Its counts are those of the first of its `rounds`, which the proxy asked the server for."""

    number: int
    request: str
    status: int
    end: str
    messages: int | None
    prompt_tokens: int | None
    cached_tokens: int | None
    seconds: float
    reply: str
    rounds: "list[Row]"


@dataclass(frozen=True)
class Change:
    """Exchange numbers on the two tapes. One is None where only the other tape has an exchange."""

    first: int | None
    second: int | None
    place: str
    in_first: str
    in_second: str


def spoken(exchange: Exchange) -> Spoken | None:
    dialect = next((each for each in DIALECTS.values() if each.path == exchange.taped.route), None)
    try:
        if not dialect or not (request := dialect.parse(exchange.taped.body)):
            return None
        messages = [message for _, message in dialect.read(request.items)]
    except ValueError:
        return None
    relay = dialect.relay(request, ())
    relay.begin()
    with suppress(ServerError, ValueError, LookupError, TypeError, AttributeError):
        for _, data in exchange.answer.chunks:
            relay.event(data) if request.stream else relay.whole(data)
    return Spoken(request, messages, relay.round)


def tapes_in(paths: Sequence[Path]) -> list[Path]:
    """Files as they are, and the tapes in folders, whatever they are called, apart from those that were replaced."""

    def is_tape(path: Path) -> bool:
        if path.name.endswith("~"):
            return False
        with suppress(OSError, ChaptersError), path.open("rb") as opened:
            return file.is_tape(opened.read(file.HEAD_BYTES)) and (path.suffix in _SUFFIXES or bool(file.read(path)))
        return False

    return [found for path in paths for found in (filter(is_tape, sorted(path.iterdir())) if path.is_dir() else [path])]


def summary(path: Path) -> Summary:
    exchanges = file.read(path)
    replies = list(filter(None, map(spoken, exchanges)))
    rounds = [said for exchange in exchanges for said in map(spoken, exchange.rounds or [exchange]) if said]
    return Summary(
        str(path),
        path.stat().st_size,
        len(exchanges),
        len(replies),
        sum(each.round.usage.prompt or 0 for each in rounds),
        sum(each.round.usage.cached or 0 for each in rounds),
        sum(each.answer.milliseconds for each in exchanges) / 1000,
        sorted({each.request.model for each in replies}),
    )


def row(exchange: Exchange) -> Row:
    taped, answer, said = exchange.taped, exchange.answer, spoken(exchange)
    rounds, usage = list(map(row, exchange.rounds)), (said.round if said else Round()).usage
    counted = next((each for each in rounds if each.prompt_tokens), None)
    text = said.round.message().document if said and said.round.started else answer.error
    return Row(
        exchange.number,
        f"{taped.method} {taped.path}",
        answer.status,
        answer.end,
        len(said.messages) if said else None,
        counted.prompt_tokens if counted else usage.prompt,
        counted.cached_tokens if counted else usage.cached,
        answer.milliseconds / 1000,
        text or answer.body.decode(errors="replace")[:200],
        rounds,
    )


def labelled_rows(exchanges: Sequence[Exchange]) -> Iterator[tuple[str, Row]]:
    """A row for each exchange, followed by its rounds, such as `3.1`, where it took more than one."""
    for each in map(row, exchanges):
        yield str(each.number), each
        if len(each.rounds) > 1:
            yield from ((f"{each.number}.{number}", one) for number, one in enumerate(each.rounds, 1))


def whole(exchanges: Sequence[Exchange], number: int) -> Json:
    """One exchange with all its text, and the proxy's calls to the server under `server`."""
    exchange = next((each for each in exchanges if each.number == number), None)
    if not exchange:
        raise ChaptersError(f"There is no exchange {number}; the tape has {len(exchanges):,}.")
    return _whole(exchange)


def _whole(exchange: Exchange) -> Json:
    chunks = [(pause, data.decode(errors="replace")) for pause, data in exchange.answer.chunks]
    given = {"time": exchange.time, "body": codec.loads(exchange.taped.body)}
    brief = {name: value for name, value in vars(row(exchange)).items() if name != "rounds"}
    return brief | given | vars(exchange.answer) | {"chunks": chunks, "server": list(map(_whole, exchange.server))}


def changes(first: Sequence[Exchange], second: Sequence[Exchange], masks: Masks) -> Iterator[Change]:
    """Exchanges are paired in order. Lookups, timing and the ids that a server makes up do not count."""
    comparison = Comparison(masks)
    for one, other in zip_longest(*([e for e in tape if not e.taped.is_lookup] for tape in (first, second))):
        if one and other:
            found = comparison.requests(one.taped, other.taped)
            found = found or Comparison(Masks()).values(_gist(one), _gist(other), "reply")
        else:
            found = Difference("the exchange", *(each.taped.path if each else ABSENT for each in (one, other)))
        if found:
            numbers = one.number if one else None, other.number if other else None
            yield Change(*numbers, found.place, *found.excerpts)


def _gist(exchange: Exchange) -> Json:
    answer, said = exchange.answer, spoken(exchange)
    text = said.round.message().document if said and answer.status == 200 else answer.body.decode(errors="replace")
    return {"status": answer.status, "end": answer.end, "text": text}
