"""The ledger added up: how well the cache did, why it missed, and what filled the window."""

from dataclasses import dataclass

from chapters.store import catalog
from chapters.store.database import Store
from chapters.usage import report
from chapters.usage.miss import REMEDIES, Cause
from chapters.usage.report import RequestStats
from chapters.window.reasons import Reason


@dataclass(frozen=True)
class Selection:
    """Which requests to look at. An empty field leaves none out."""

    project: str = ""
    conversation: str = ""
    since: float = 0

    @property
    def where(self) -> tuple[str, list[object]]:
        """An SQL condition on `requests`, and its parameters."""
        if self.conversation:
            return "conversation = ? AND time >= ?", [self.conversation, self.since]
        if self.project:
            return f"{catalog.OF_PROJECT} AND time >= ?", [self.project, self.since]
        return "time >= ?", [self.since]


@dataclass(frozen=True)
class Misses:
    """All the misses with one cause. `detail` and `evidence` are the latest one's."""

    cause: Cause
    count: int
    tokens: int
    seconds: float | None
    detail: str
    evidence: str
    remedy: str


@dataclass(frozen=True)
class Continuations:
    """How many continuations had one reason."""

    reason: Reason
    count: int
    words: str


@dataclass(frozen=True)
class Summary:
    """Totals over some requests. `hit_rate` leaves out those whose cached tokens the server did not report."""

    requests: int
    failed: int
    prompt_tokens: int
    cached_tokens: int
    hit_rate: float | None
    continuations: int
    deferrals: int
    recalls: int
    misses: list[Misses]
    reasons: list[Continuations]
    window: int | None
    parts: dict[str, int]  # of the latest prompt


def summarise(store: Store, selection: Selection) -> Summary:
    where, parameters = selection.where
    totals = store.one(
        f"""SELECT count(*) AS requests, count(*) FILTER (WHERE status NOT IN (200, 499)) AS failed,
            ifnull(sum(all_prompt), 0) AS prompt_tokens, ifnull(sum(all_cached), 0) AS cached_tokens,
            total(all_cached) / total(all_prompt) FILTER (WHERE all_cached NOTNULL) AS hit_rate,
            ifnull(sum(json_array_length(events, '$.continuations')), 0) AS continuations,
            ifnull(sum(json_array_length(events, '$.deferrals')), 0) AS deferrals,
            ifnull(sum(json_extract(events, '$.recalls')), 0) AS recalls
        FROM requests WHERE {where}""",
        parameters,
    )
    causes = store.all(
        f"""SELECT cause, count(*), sum(tokens), sum(seconds), detail, evidence, max(request)
        FROM misses WHERE request IN (SELECT id FROM requests WHERE {where})
        GROUP BY cause ORDER BY sum(tokens) DESC""",
        parameters,
    )
    misses = [Misses(Cause(row[0]), row[1], row[2], row[3], row[4], row[5], REMEDIES[row[0]]) for row in causes]
    last = next(iter(report.latest(store, 1, f"{where} AND parts != '{{}}'", parameters)), None)
    return Summary(
        **totals,
        misses=misses,
        reasons=reasons(store, selection),
        window=last.window if last else None,
        parts=last.parts if last else {},
    )


def reasons(store: Store, selection: Selection) -> list[Continuations]:
    """Why the selected requests were continued, the commonest reason first."""
    where, parameters = selection.where
    rows = store.all(
        f"""SELECT ifnull(json_extract(events, '$.reasons[' || continued.key || ']'), ?) AS reason, count(*)
        FROM (SELECT events FROM requests WHERE {where}), json_each(events, '$.continuations') continued
        GROUP BY reason ORDER BY count(*) DESC, reason""",
        [Reason.UNRECORDED, *parameters],
    )
    return [Continuations(Reason(reason), count, Reason(reason).words) for reason, count in rows]


def recent(store: Store, selection: Selection, limit: int, after: int = 0) -> list[RequestStats]:
    """The last `limit` requests with an id above `after`, the oldest first."""
    where, parameters = selection.where
    return report.latest(store, limit, f"{where} AND id > ?", [*parameters, after])
