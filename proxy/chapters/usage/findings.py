"""What one conversation's requests show beyond their totals: why some failed, which missed, and the prefill speed."""

from collections import defaultdict
from dataclasses import dataclass

from chapters.codec import Json
from chapters.store.database import Store

_REASONS, _LINKS = 10, 8
_TIMED = 256  # tokens; the time to read fewer is mostly overhead


@dataclass(frozen=True)
class Findings:
    """`failures` has the latest request for each reason, and `missed` the latest few for each cause of a miss."""

    answered: int
    failures: list[Json]
    missed: dict[str, list[Json]]
    prefill_speed: float | None  # tokens a second


def findings(store: Store, conversation: str) -> Findings:
    answered, speed = store.one(
        """SELECT count(*), sum(read) FILTER (WHERE timed) / sum(first_token) FILTER (WHERE timed) FROM (
            SELECT first_token, prompt - cached - warmed AS read,
                first_token > 0 AND prompt - cached - warmed >= ? AND prompt = all_prompt AS timed
            FROM requests WHERE conversation = ? AND status = 200)""",
        [_TIMED, conversation],
    )
    failures = store.all(
        """SELECT status, failure AS reason, count(*) AS count, max(id) AS request, length, time FROM requests
        WHERE conversation = ? AND status NOT IN (200, 499) GROUP BY status, failure ORDER BY request DESC LIMIT ?""",
        [conversation, _REASONS],
    )
    # Misses have the server's own timing where it gives one, and time saved must be priced as time lost is.
    query = "SELECT sum(tokens) / sum(seconds) FROM misses WHERE conversation = ? AND seconds > 0"
    speed = store.one(query, [conversation])[0] or speed
    return Findings(answered, list(map(dict, failures)), _missed(store, conversation), speed)


def _missed(store: Store, conversation: str) -> dict[str, list[Json]]:
    missed: dict[str, list[Json]] = defaultdict(list)
    query = """SELECT DISTINCT cause, request, length FROM misses m JOIN requests r ON r.id = request
        WHERE m.conversation = ? ORDER BY request DESC"""
    for cause, request, length in store.all(query, [conversation]):
        if len(missed[cause]) < _LINKS:
            missed[cause].append({"request": request, "length": length})
    return missed
