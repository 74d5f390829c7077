"""What the journal will say of one statement, gathered as it goes."""

import asyncio
import time
from itertools import count

from lakegate.errors import Cancelled, LakegateError, Notice, Refusal, State
from lakegate.gateway.parameters import CONTEXT
from lakegate.gateway.results import Answer
from lakegate.gateway.session import Session
from lakegate.journal import GuardAction, Journal, QueryRecord
from lakegate.sql.shapes import Query

_NUMBERS = count(1)
_MAX_LABEL = 1000


class Record:
    shape: str | None = None
    engine: str | None = None
    router: str | None = None
    reason: str | None = None
    confidence: float | None = None
    moved_from: tuple[tuple[str, str, str], ...] = ()
    queued = cost = 0.0
    saving: float | None = 0.0
    traceparent: str | None = None
    cached = False
    rows = 0
    scanned_bytes: int | None = None
    snapshots: tuple[tuple[str, int | None], ...] = ()
    actions: tuple[GuardAction, ...] = ()

    def __init__(self, journal: Journal | None, session: Session, query: Query) -> None:
        self.number = next(_NUMBERS)
        if journal:
            session.statement_number, session.record = self.number, self
        self._journal = self._destination = journal
        self._session = session
        self.started, self.sql = session.statement_started, session.statement_text
        self._parameters, self._settings = session.parameters, session.variables.recorded
        self.context, self.hint = session.variables.context, session.variables.engine_hint
        if tags := query.tags:
            # A comment speaks for its own statement, and so wins over the session's settings.
            pairs = zip(CONTEXT, self.context, strict=True)
            self.context = tuple(tags.get(name, "")[:_MAX_LABEL] or given for name, given in pairs)
            self.hint = tags.get("engine_hint") or self.hint
            self.traceparent = tags.get("traceparent")

    @property
    def is_finished(self) -> bool:
        return self._journal is None

    def summary(self) -> dict[str, str]:
        """What a snapshot tells of the statement that made it."""
        facts = {
            "query-id": self._journal and self._journal.query_id(self.number),
            "user": self._session.user.name,
            "agent-id": self.context[0],
        }
        return {f"lakegate.{name}": value for name, value in facts.items() if value}

    def reuse(self, answer: Answer) -> None:
        self.cached, self.rows, self.engine = True, answer.rows, answer.engine
        self.finish()

    async def fail(self, error: BaseException) -> None:
        """A client hears of a refusal, or of a commit that may have happened, only once that is on disk."""
        self.finish(error)
        if isinstance(error, Refusal) or getattr(error, "sqlstate", None) == State.STATEMENT_COMPLETION_UNKNOWN:
            await self._reach_disk()

    async def finish_change(self) -> None:
        """For a statement that has changed the lake or a policy. Its client hears of that once it is on disk."""
        self.finish()
        if not await self._reach_disk():
            self._session.notify(Notice("this change has been made, but the journal cannot store its record yet"))

    async def _reach_disk(self) -> bool:
        return not self._destination or await asyncio.wrap_future(self._destination.on_disk())

    def finish(self, error: BaseException | None = None) -> None:
        """Only the first call counts."""
        journal, self._journal = self._journal, None
        if journal is None:
            return
        if self._session.record is self:
            self._session.record = None
        status, sqlstate, message = "ok", None, None
        if isinstance(error, Refusal):
            status = "refused"
            self.actions += (GuardAction(error.guard, "refuse", error.reason),)
        elif error:
            status = "cancelled" if isinstance(error, Cancelled | asyncio.CancelledError | GeneratorExit) else "failed"
        if error:
            known = error if isinstance(error, LakegateError) else None
            sqlstate, message = (
                (known.sqlstate, known.message) if known else (State.INTERNAL_ERROR, type(error).__name__)
            )
        journal.record(
            QueryRecord(
                self.number,
                self.started,
                self._session.user.name,
                self._session.group.name,
                self.context,
                self.sql,
                self.shape,
                self.engine,
                self.router,
                self.reason,
                self.cached,
                status,
                self.rows,
                (time.time_ns() // 1000 - self.started) / 1000,
                sqlstate,
                message,
                self.scanned_bytes,
                self.snapshots,
                self.actions,
                self.confidence,
                self.queued * 1000,
                self.cost,
                self.moved_from,
                self.saving,
                self._parameters,
                self._settings,
                self.traceparent,
            )
        )
