"""The cache-read log: each request as a row in the store and as one readable line."""

import json
import logging
import time

from proxy import codec
from proxy.archive.store import Store
from proxy.errors import StoreError
from proxy.usage.record import Record

log = logging.getLogger(__name__)


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.live: dict[int, Record] = {}

    def open(self, record: Record) -> None:
        """Called on the event loop, before the server is asked."""
        self.live[id(record)] = record

    def close(self, record: Record) -> None:
        """Called in a worker thread, before the reply's last bytes go out."""
        self.live.pop(id(record), None)
        log.info("%s", line(record))
        usage, first = record.usage, record.sent[0] if record.sent else None
        events = {
            "deferrals": record.deferrals,
            "continuations": record.continuations,
            "recalls": record.recalls,
            "overflows": record.overflows,
        }
        row = [
            *(record.time, record.history.conversation, len(record.history.messages), first and first.view.id),
            *(codec.printable(record.model), record.status, record.window, first and first.metered),
            *(usage.prompt, usage.cached, usage.completion, record.first_token, time.monotonic() - record.began),
            json.dumps(events),
        ]
        try:
            with self._store.transaction() as connection:
                connection.execute(f"INSERT INTO requests VALUES (NULL{', ?' * len(row)})", row)
        except StoreError as error:
            log.warning("%s", error)


def line(record: Record) -> str:
    def count(tokens: int | None) -> str:
        return "unknown" if tokens is None else f"{tokens:,}"

    usage = record.usage
    rate = f" ({usage.cached / usage.prompt:.0%})" if usage.cached is not None and usage.prompt else ""
    parts = [
        f"{record.history.conversation} m{len(record.history.messages)}",
        f"prompt {count(usage.prompt)}/{count(record.window)}",
        f"cached {count(usage.cached)}{rate}",
        f"first token {record.first_token:.2f}s" if record.first_token is not None else "",
        *(f"deferred m{number} {before:,} -> {after:,}" for number, before, after in record.deferrals[:3]),
        f"and {len(record.deferrals) - 3} more" if len(record.deferrals) > 3 else "",
        *(f"continued {before:,} -> {after:,}" for before, after in record.continuations),
        f"recalled x{record.recalls}" if record.recalls else "",
        f"overflowed x{record.overflows}" if record.overflows else "",
        {200: "", 499: "harness hung up"}.get(record.status, f"failed with {record.status}"),
    ]
    return " | ".join(filter(None, parts))
