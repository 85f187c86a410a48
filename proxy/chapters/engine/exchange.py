"""One request from a harness, from its arrival to the last byte of its reply. This only puts the steps in order."""

import asyncio
import logging

from chapters.engine.asking import Asker, Writer
from chapters.engine.engine import Engine, Job
from chapters.engine.rounds import Rounds
from chapters.engine.session import Session
from chapters.errors import StoreError, reportable
from chapters.headers import Headers
from chapters.store import compactions
from chapters.usage.record import Record

log = logging.getLogger(__name__)


class Exchange:
    """`path` and `headers` are what the server is to be asked with. `began` is when the request arrived."""

    def __init__(self, engine: Engine, job: Job, writer: Writer, path: str, headers: Headers, began: float) -> None:
        self._engine = engine
        self._job = job
        self._request = job.incoming.request
        self._writer = writer
        self._path = path
        self._headers = headers
        self._relay = job.incoming.dialect.relay(self._request, [hidden.tool.name for hidden in job.tools])
        self._record = Record(job.incoming.history, self._request.model, began)

    async def run(self) -> None:
        engine, relay, writer = self._engine, self._relay, self._writer
        for addon in engine.addons:
            text = await addon.answer(self._job.incoming, self._job.stored, self._headers)
            if text is not None:
                await writer.end(relay.say(text) + relay.finish(), self._request.stream)
                return

        session, status = None, 200
        engine.ledger.open(self._record)
        try:
            with writer.kept_alive(engine.settings.keepalive_seconds, self._keepalive):
                session = Session(engine, self._job, await engine.backend.model(self._request.model, self._headers))
                await session.admit()
                for addon in engine.addons:
                    await addon.sending(session)
                await Rounds(Asker(session, relay, writer, self._record, self._path)).run()
            last = relay.finish()
        except (asyncio.CancelledError, ConnectionError):
            status = 499
            raise
        except Exception as caught:
            error = reportable(caught)
            status, self._record.error = error.status, error
            if not writer.started:
                raise error from None
            last = relay.failure(error)
        finally:
            await asyncio.shield(asyncio.to_thread(self._save, session, status))
        await writer.end(last, self._request.stream)
        if session and status == 200:
            for addon in engine.addons:
                addon.replied(session, relay)

    def _save(self, session: Session | None, status: int) -> None:
        """Store what the next request will need, and then report the request. This blocks."""
        reply = self._relay.message() if status == 200 else None
        try:
            if session:
                self._record.fitted(session.continuations, session.overflows, session.deferrals())
                self._record.saved(session.save(reply))
            if reply:
                compactions.note_summary(self._engine.store, self._job.incoming.history, reply)
        except StoreError as error:
            log.warning("%s", error)
        finally:
            self._engine.ledger.close(self._record, status)

    def _keepalive(self) -> bytes:
        return self._relay.keepalive() if self._request.stream else b""


async def count_tokens(engine: Engine, job: Job, headers: Headers) -> int:
    """The size of the view that a request would be sent as. The view is decided and then thrown away."""
    session = Session(engine, job, await engine.backend.model(job.incoming.request.model, headers))
    await session.admit()
    await session.measure(exactly=True)
    return session.size.tokens
