"""A finished request: as a row in the store, as JSON, and as one readable line."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from chapters.codec import Json
from chapters.store import catalog
from chapters.store.database import Store
from chapters.usage.miss import Cause, Miss
from chapters.window.reasons import Reason

_EVENTS = ("deferrals", "continuations", "reasons", "recalls", "overflows")


@dataclass(frozen=True, kw_only=True)
class RequestStats:
    """The counts, times and events of a finished request. The schema in `usage.sql` explains them."""

    id: int | None = None
    time: float
    conversation: str
    length: int
    view: int | None = None
    model: str = ""
    status: int = 200
    failure: str = ""
    window: int | None = None
    metered: int | None = None
    prompt: int | None = None
    cached: int | None = None
    warmed: int = 0
    completion: int | None = None
    first_token: float | None = None
    seconds: float = 0.0
    all_prompt: int | None = None
    all_cached: int | None = None
    added_tools: str = ""
    parts: dict[str, int] = field(default_factory=dict)
    deferrals: Sequence[tuple[int, int, int]] = ()
    continuations: Sequence[tuple[int, int]] = ()
    reasons: Sequence[Reason] = ()  # one for each continuation
    recalls: int = 0
    overflows: int = 0
    misses: Sequence[Miss] = ()

    def as_json(self) -> Json:
        return vars(self) | {"misses": [vars(miss) | {"remedy": miss.remedy} for miss in self.misses]}

    def line(self, cause: str = "") -> str:
        """`cause` says why it failed, in place of `failure`, which may quote the conversation."""

        def count(tokens: int | None) -> str:
            return "unknown" if tokens is None else f"{tokens:,}"

        rate = f" ({self.cached / self.prompt:.0%})" if self.cached is not None and self.prompt else ""
        parts = [
            f"{self.conversation} m{self.length}",
            f"prompt {count(self.prompt)}/{count(self.window)}",
            f"cached {count(self.cached)}{rate}",
            f"warmed {self.warmed:,}" if self.warmed else "",
            f"first token {self.first_token:.2f}s" if self.first_token is not None else "",
            *(f"deferred m{number} {before:,} -> {after:,}" for number, before, after in self.deferrals[:3]),
            f"and {len(self.deferrals) - 3} more" if len(self.deferrals) > 3 else "",
            *(
                f"continued {before:,} -> {after:,}: {reason.words}"
                for (before, after), reason in zip(self.continuations, self.reasons, strict=True)
            ),
            f"recalled x{self.recalls}" if self.recalls else "",
            f"overflowed x{self.overflows}" if self.overflows else "",
            *(f"missed {miss.cost}: {miss.detail}; {miss.remedy}" for miss in self.misses),
            {200: "", 499: "harness hung up"}.get(self.status, f"failed with {self.status}{cause and ': '}{cause}"),
        ]
        return " | ".join(filter(None, parts))


def save(store: Store, report: RequestStats) -> None:
    row = vars(report) | {"parts": json.dumps(report.parts)}
    row["events"] = json.dumps({name: row.pop(name) for name in _EVENTS})
    del row["misses"]
    with store.transaction() as connection:
        if not catalog.exists(store, report.conversation):
            return  # it was forgotten while this request was under way
        insert = f"INSERT INTO requests ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        request = connection.execute(insert, list(row.values())).lastrowid
        connection.executemany(
            "INSERT INTO misses VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(request, report.conversation, *vars(miss).values()) for miss in report.misses],
        )


def latest(store: Store, limit: int, where: str = "1", parameters: Sequence[object] = ()) -> list[RequestStats]:
    """The last `limit` requests that meet an SQL condition, the oldest first."""
    rows = store.all(f"SELECT * FROM requests WHERE {where} ORDER BY id DESC LIMIT ?", [*parameters, limit])
    misses = defaultdict(list)
    found = store.all(
        "SELECT request, cause, tokens, seconds, detail, evidence FROM misses"
        " WHERE request IN (SELECT value FROM json_each(?)) ORDER BY rowid",
        [json.dumps([row["id"] for row in rows])],
    )
    for request, cause, *rest in found:
        misses[request].append(Miss(Cause(cause), *rest))
    return [_read(row, misses[row["id"]]) for row in reversed(rows)]


def _read(row: sqlite3.Row, misses: list[Miss]) -> RequestStats:
    fields: Json = dict(row) | {"parts": json.loads(row["parts"]), "misses": misses}
    events = json.loads(fields.pop("events"))
    reasons = events.get("reasons") or [Reason.UNRECORDED] * len(events["continuations"])
    events["reasons"] = list(map(Reason, reasons))
    return RequestStats(**fields, **events)
