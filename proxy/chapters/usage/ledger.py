"""The cache-read log: each request is diagnosed, counted, stored, and written as one readable line."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from chapters import codec
from chapters.dialects.base import Round
from chapters.errors import ServerError, StoreError
from chapters.store import requests
from chapters.store.database import Store
from chapters.store.views import Views
from chapters.usage import report
from chapters.usage.diagnosis import Meanwhile, diagnose
from chapters.usage.failure import cause_of
from chapters.usage.metrics import Metrics
from chapters.usage.miss import Miss
from chapters.usage.recent import Recent
from chapters.usage.record import Record, Sent
from chapters.usage.report import RequestStats
from chapters.usage.reporting import CacheReports
from chapters.usage.trace import Trace, archived, trace_of
from chapters.usage.warming import Warmed, Warming
from chapters.window.reasons import Reason

log = logging.getLogger(__name__)

_LONGEST_FAILURE = 500  # characters


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent = Recent()
        self._cache_reports = CacheReports()
        self._lock = threading.Lock()
        self._outage = 0.0  # when the server was last found down
        self._abandoned = 0.0, ""  # when a harness last hung up on the server, and in which conversation
        self._continued: deque[tuple[str, int]] = deque(maxlen=32)  # so that a retry does not count one again
        self.started = time.time()
        self.live: dict[int, Record] = {}
        self.failing: RequestStats | None = None  # the latest failure, until a request succeeds
        self.warming = Warming()
        self.metrics = Metrics()
        self.metrics.in_flight.set_function(self.live.__len__)

    def open(self, record: Record) -> None:
        """Called on the event loop, before the server is asked."""
        self.live[id(record)] = record

    def close(self, record: Record, status: int) -> None:
        """Called in a worker thread, before the reply's last bytes go out."""
        record.status = status
        with self._lock:
            self.live.pop(id(record), None)
            finished = self._judge(record)
            if status != 499:
                self.failing = None if status == 200 else finished
        error = record.error or ServerError("", status)  # in shadow mode, the server's refusal passes through unread
        log.info("%s", finished.line(cause_of(error)))
        error.is_logged = True
        self.metrics.count(finished, _total(sent.round.usage.completion for sent in record.sent) or 0)
        try:
            report.save(self._store, finished)
        except StoreError as error:
            log.warning("%s", error)

    def _judge(self, record: Record) -> RequestStats:
        block = self._vet_cache_counts(record)
        cached = record.usage.cached
        warmed = Warmed() if cached is None else self.warming.claim(record.history.conversation, cached)
        finished = _report(record, warmed.tokens)
        if record.status in (502, 503):
            self._outage = time.monotonic()
        if not record.sent:
            return finished
        history, first = record.history, record.sent[0]
        last = earlier = self._recent.before(history, record.model, first.prompt.header) or self._from_store(record)
        counted = (history.conversation, archived(first)) in self._continued
        if earlier and archived(first) > earlier.archived and not (record.continuations or counted):
            between_turns = earlier.tokens, record.usage.prompt or first.metered
            finished = replace(finished, continuations=[between_turns], reasons=[Reason.BETWEEN_TURNS])
        if finished.continuations:
            self._continued.append((history.conversation, archived(record.sent[-1])))

        traces: list[Trace] = []
        misses: list[Miss] = []
        for sent in (sent for sent in record.sent if sent.round.complete):
            now, usage = trace_of(sent, history, record.model, last), sent.round.usage
            if last and usage.prompt and usage.cached is not None:
                ahead = warmed if sent is first else Warmed()
                prefill = usage.prefill_seconds and usage.prefill_seconds + ahead.seconds
                prefill = prefill or (record.first_token if len(record.sent) == 1 else None)
                meanwhile = self._meanwhile(last, record)
                misses += diagnose(last, now, usage.cached - ahead.awaited, prefill, meanwhile, block)
            traces.append(now)
            last = now
        if traces:
            self._recent.add(traces[-1], history)
        elif record.status == 499:
            self._abandoned = time.monotonic(), history.conversation
        return replace(finished, misses=misses, parts=traces[0].parts() if traces else {})

    def _vet_cache_counts(self, record: Record) -> int:
        """Take out of the record any count that is no measurement, and return the size of the server's blocks."""
        source = record.model, record.history.scope.dialect
        for at, sent in enumerate(record.sent):
            usage = self._cache_reports.measured(source, record.server, sent.round.usage)
            record.sent[at] = replace(sent, round=replace(sent.round, usage=usage))
        return self._cache_reports.block(source, record.server)

    def _meanwhile(self, earlier: Trace, record: Record) -> Meanwhile:
        rivals = [other.history.conversation for other in list(self.live.values()) if other.sent]
        rivals += [trace.conversation for trace in self._recent.traces[:1] if trace.time > earlier.time]
        if self._abandoned[0] > earlier.time and self._abandoned[1] != record.history.conversation:
            rivals.append(self._abandoned[1])
        return Meanwhile(next(iter(rivals), ""), self._outage > earlier.time, warmed=not record.continuations)

    def _from_store(self, record: Record) -> Trace | None:
        """The conversation's last prompt, when the proxy has restarted or let go of it since."""
        history, first = record.history, record.sent[0]
        # Attachments are not stored, so a prompt that has them cannot be put together again.
        if len(history.keys) == 1 or len(first.prompt.messages) != len(first.view.entries):
            return None
        try:
            last = requests.last_counted(self._store, history.conversation, record.model)
            if not last or last.key not in history.keys[last.admitted - 1 : last.admitted]:
                return None
            view = Views(self._store).load(last.view)
        except StoreError:
            return None
        prompt = replace(first.prompt, header=view.header, messages=view.messages(history.messages))
        sent = Sent(prompt, view, last.prompt, Round())
        return replace(trace_of(sent, replace(history, keys=history.keys[: last.length]), record.model), time=0.0)


def _report(record: Record, warmed: int) -> RequestStats:
    usage, first = record.usage, record.sent[0] if record.sent else None
    all_cached = _total(sent.round.usage.cached for sent in record.sent)
    return RequestStats(
        time=record.time,
        conversation=record.history.conversation,
        length=len(record.history.messages),
        view=(first.view.id or None) if first else None,
        model=codec.printable(record.model),
        status=record.status,
        failure=codec.printable(str(record.error or "")[:_LONGEST_FAILURE]),
        window=record.window,
        metered=(first.metered or None) if first else None,
        prompt=usage.prompt,
        cached=usage.cached and usage.cached - warmed,
        warmed=warmed,
        completion=usage.completion,
        first_token=record.first_token,
        seconds=time.monotonic() - record.began,
        all_prompt=_total(sent.round.usage.prompt for sent in record.sent),
        all_cached=all_cached and all_cached - warmed,
        added_tools=" ".join(tool.name for tool in first.prompt.tools) if first else "",
        deferrals=record.deferrals,
        continuations=[(each.before, each.after) for each in record.continuations],
        reasons=[each.reason for each in record.continuations],
        recalls=record.recalls,
        overflows=record.overflows,
    )


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
