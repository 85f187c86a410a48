"""What has been measured of each model's speed, and the table that keeps it across restarts."""

from contextlib import suppress

import msgspec

from chapters import codec
from chapters.dialects.base import Usage
from chapters.store.database import Store
from chapters.window import speed
from chapters.window.speed import Speeds

_KEPT = 9  # samples in a band; the oldest go, so that a change of hardware is soon learnt
_LEAST_READ, _LEAST_WRITTEN = 200, 16  # tokens; fewer are mostly the fixed cost of a request
_DECAY = 0.99


class Measurements(msgspec.Struct):
    """One model's samples by band of depth, and fading totals of what it `read` and `wrote`. This is a disk format."""

    reading: dict[int, list[float]] = {}
    writing: dict[int, list[float]] = {}
    read: float = 0.0
    wrote: float = 0.0

    def speeds(self) -> Speeds:
        share = self.wrote / (self.wrote + self.read) if self.read and self.wrote else Speeds().written_share
        return Speeds(speed.fit(self.reading), speed.fit(self.writing), share)

    def add(self, usage: Usage, read: int | None, clock: float | None) -> bool:
        """Sample a round that `read` so many tokens, and say whether it was of any use.

        `clock` is how long it took, if it had the server to itself. The server's own timings are better.
        """
        prompt, wrote, read = usage.prompt or 0, usage.completion or 0, read or 0
        reading, writing = usage.prefill_seconds, usage.decode_seconds
        if writing is None and clock and read:
            reading, writing = self._split(clock, prompt, read, wrote)
        reading, writing = (reading if read >= _LEAST_READ else None), (writing if wrote >= _LEAST_WRITTEN else None)
        if reading:
            _add(self.reading, prompt - read // 2, reading / read)
        if writing:
            _add(self.writing, prompt + wrote // 2, writing / wrote)
        return bool(reading or writing)

    def grew(self, read: int, wrote: int) -> None:
        self.read, self.wrote = self.read * _DECAY + read, self.wrote * _DECAY + wrote

    def _split(self, clock: float, prompt: int, read: int, wrote: int) -> tuple[float | None, float | None]:
        """The seconds of reading or else of writing, from a round in which one of them far outweighs the other."""
        if read <= 2 * wrote:  # reading a token is ten times as fast as writing one, or more
            return None, clock
        writing = speed.fit(self.writing)
        left = clock - writing.seconds(prompt, wrote) if writing else 0
        return (left if left > clock / 3 else None), None


def load(store: Store, server: str) -> dict[str, Measurements]:
    """By model. A row that cannot be read is only measured afresh."""
    found = {}
    for model, samples in store.all("SELECT model, samples FROM speeds WHERE server = ?", [server]):
        with suppress(msgspec.DecodeError):
            found[model] = msgspec.json.decode(samples, type=Measurements)
    return found


def servers(store: Store) -> list[str]:
    """Return the addresses at which a model has been measured."""
    return [row[0] for row in store.all("SELECT DISTINCT server FROM speeds ORDER BY server")]


def save(store: Store, server: str, encoded: dict[str, bytes]) -> None:
    rows = [(server, codec.printable(model), samples.decode()) for model, samples in encoded.items()]
    with store.transaction() as connection:
        connection.executemany("INSERT OR REPLACE INTO speeds VALUES (?, ?, ?)", rows)


def _add(samples: dict[int, list[float]], depth: int, seconds: float) -> None:
    band = depth // speed.BAND
    samples[band] = [*samples.get(band, ())[-_KEPT + 1 :], seconds]
