"""One tape while it is played or recorded. The proxy, the transport and the pytest fixture all work through this."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

from chapters.errors import ChaptersError
from chapters.tapes import counting, file, misses
from chapters.tapes.exchange import Exchange, Recording
from chapters.tapes.masks import Masks
from chapters.tapes.matching import Library
from chapters.tapes.misses import Miss
from chapters.tapes.request import RawRequest, taped_form
from chapters.tapes.scrubbing import Scrubber, without_store_names
from chapters.tapes.v1.library import V1Library

log = logging.getLogger(__name__)

Mode = Literal["record", "replay", "extend"]
MODES = get_args(Mode)


class Deck:
    """A tape in one of the modes. Any thread may use it, and its methods block.

    `keys` are removed from a recording if they look real, and the values in `keep` never are. `warn` is told when a
    reply had to be redacted. Given `if_absent`, a tape that does not exist plays as an empty one, and that is the
    reason for its misses. `backups` is the folder for a tape that is replaced.
    """

    def __init__(
        self,
        path: Path,
        mode: Mode,
        *,
        masks: Sequence[str] = (),
        keep: Sequence[str] = (),
        keys: Sequence[str] = (),
        warn: Callable[[str], None] = log.warning,
        if_absent: str = "",
        backups: Path | None = None,
    ) -> None:
        if mode not in MODES:
            raise ChaptersError(f"A tape's mode is one of {', '.join(MODES)}, and not {mode!r}.")
        self.path = path
        self.mode = mode
        self.misses: list[Miss] = []
        self._masks = Masks(masks)
        self._keep, self._keys, self._warn = keep, keys, warn
        self._lock = threading.Lock()
        self._writer = None if mode == "replay" else file.Writer(path, backups)
        self._has_begun = False
        self._scrubbed: frozenset[str] = frozenset()  # the secrets that none of this recording's exchanges holds
        self._failure: ChaptersError | None = None

        is_absent = bool(mode == "extend" or if_absent) and not file.has_content(path)
        self._if_empty = if_absent if is_absent else "The tape is empty."
        self._exchanges = [] if mode == "record" or is_absent else file.read(path)
        self._last = max((exchange.number for exchange in self._exchanges), default=0)
        self._library = Library([each for each in self._exchanges if not each.is_v1], self._masks)
        self._v1 = V1Library([each for each in self._exchanges if each.is_v1], self._masks)

    @property
    def records(self) -> bool:
        return self._writer is not None

    def begin(self) -> None:
        """Start the tape afresh, if that is the mode and it has not been done."""
        if self.mode == "record":
            with self._lock:
                self._open()

    def take(self, request: RawRequest) -> Exchange | None:
        """The exchange that answers a request, which now counts as played."""
        if not self._exchanges:
            return None
        asked = taped_form(request)
        with self._lock:
            return self._library.take(asked) or self._v1.take(request, asked)

    def leaves_to_proxy(self, request: RawRequest) -> bool:
        """Whether the proxy must answer by itself, as it did when a version 1 tape was made."""
        return self._v1.leaves_to_proxy(request)

    def look_up(self, request: RawRequest) -> Exchange | None:
        """The server's answer to one of the proxy's own questions, such as its window or a count."""
        asked = without_store_names(taped_form(request))
        with self._lock:
            return self._lookups.take(asked)

    @cached_property
    def knows_the_server(self) -> bool:
        """Whether the tape has what the server told the proxy about itself."""
        return any(call.taped.method == "GET" for call in self._calls)

    def miss(self, request: RawRequest) -> Miss:
        """Note that a request is not on the tape, and explain why. Its secrets stay out of the explanation."""
        with self._lock:
            clean = self._scrubber.exchange(0, Recording(request))[0].taped
            nearest = self._library.nearest(clean) or self._v1.nearest(clean)
            miss = misses.explained(clean, nearest, self._masks) if nearest else Miss(clean, self._if_empty)
            self.misses.append(miss)
        return miss

    def save(self, recording: Recording) -> None:
        """Add an exchange that has ended. Once the tape could not be written, this always raises."""
        if self.mode == "extend" and _found_no_server(recording):
            return  # on the tape, it would keep the next run from asking
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                writer = self._open()
                exchange, kinds = self._scrubber.exchange(self._last + 1, recording)
                writer.add(replace(exchange, server=self._worth_keeping(exchange)))
                redacted = self._scrub_again(writer) | ({exchange.number: ", ".join(kinds)} if kinds else {})
            except ChaptersError as error:
                self._failure = ChaptersError(f"Recording stopped early. {error}")
                raise self._failure from error
            self._last += 1
        for number, reason in redacted.items():
            self._warn(
                f"The reply in exchange {number} of {self.path} was redacted ({reason}), so a "
                "replay will not give it whole. If the value is no secret, add it to tape_keep and record again."
            )

    @cached_property
    def _scrubber(self) -> Scrubber:
        return Scrubber(self._keys, self._keep)

    @cached_property
    def _calls(self) -> list[Exchange]:
        """All that the proxy asked the server."""
        return [call for each in self._exchanges for call in ([each] if each.is_v1 else each.server)]

    @cached_property
    def _lookups(self) -> Library:
        return Library(list(counting.usable([call for call in self._calls if call.taped.is_lookup])), self._masks)

    def _scrub_again(self, writer: file.Writer) -> dict[int, str]:
        """Take newly found secrets out of what has been recorded. Returns why each reply that changes does so."""
        found, self._scrubbed = self._scrubber.secrets - self._scrubbed, self._scrubber.secrets
        if not found:
            return {}
        recorded = file.read(self.path)[len(self._exchanges) :]
        clean = self._scrubber.without(found, recorded)
        if clean != recorded:
            writer.rewrite(self._exchanges, clean)
        changed = (new.number for old, new in zip(recorded, clean, strict=True) if old.answer.body != new.answer.body)
        return dict.fromkeys(changed, f"a value that exchange {clean[-1].number} showed to be a secret")

    def _worth_keeping(self, exchange: Exchange) -> Sequence[Exchange]:
        """The server's side, without a call that only passed through. A tape for people to read keeps no lookups."""
        calls = exchange.rounds if self.path.suffix in file.TEXT_SUFFIXES else exchange.server
        passed_through = len(calls) == 1 and calls[0].taped == exchange.taped
        return () if passed_through and calls[0].answer.body == exchange.answer.body else calls

    def _open(self) -> file.Writer:
        assert self._writer
        if not self._has_begun:
            kept = self._writer.start_afresh() if self.mode == "record" else self._writer.extend(self._exchanges)
            self._has_begun = True
            if kept:
                log.info("The tape that was at %s is kept as %s.", self.path, kept)
        return self._writer


def _found_no_server(recording: Recording) -> bool:
    last = recording.server[-1] if recording.server and recording.answer.status >= 500 else recording
    return not last.answer.status
