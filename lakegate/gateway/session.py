"""One client's state: who it is, its settings, its transaction, its prepared statements and its cursors."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from pyiceberg.table.refs import MAIN_BRANCH

from lakegate.errors import Cancelled, LakegateError, Notice, State, stopping
from lakegate.gateway.groups import Group
from lakegate.gateway.identity import User
from lakegate.gateway.policies import Policy
from lakegate.gateway.temporary import Temporaries
from lakegate.gateway.variables import Values, Variables
from lakegate.gateway.writing.staging import Staged, Staging
from lakegate.lake.table import Table, TableName
from lakegate.sql.binder import ResultColumn
from lakegate.sql.commands import CopyOptions, Statement
from lakegate.sql.dialects import Dialect
from lakegate.sql.types import Type
from lakegate.sql.values.arrow import Batch
from lakegate.system import OwnObjects

if TYPE_CHECKING:
    from lakegate.gateway.record import Record
    from lakegate.gateway.results import Result

T = TypeVar("T")

MAX_PREPARED = 10_000
MAX_PORTALS = 1000
MAX_SAVEPOINTS = 10_000


class Transaction(Enum):
    NONE = b"I"
    OPEN = b"T"
    FAILED = b"E"


@dataclass(slots=True)
class Prepared:
    """`statement` is None for an empty one, and `columns` for one that gives no rows."""

    statement: Statement | None
    parameter_types: tuple[Type, ...] = ()
    columns: tuple[ResultColumn, ...] | None = None
    memo: Any = None
    """For the front end, which may keep here what it has encoded."""

    @property
    def text(self) -> str:
        return self.statement.text if self.statement else ""


@dataclass(slots=True)
class Portal:
    """A prepared statement with its parameters, or a cursor. `binary` has a flag for each column."""

    prepared: Prepared
    parameters: Sequence[Any] = ()
    binary: tuple[bool, ...] = ()
    result: "Result | None" = None
    hold: bool = False
    is_new: bool = True
    """A held cursor outlives its own transaction only if that commits."""


class CopyRequest(NamedTuple):
    """The rows that COPY FROM wants of the client. Each is to be followed by the number of its line."""

    table: str
    names: tuple[str, ...]
    types: tuple[Type, ...]
    options: CopyOptions


class Savepoint(NamedTuple):
    name: str
    values: Values
    portals: set[str]
    staged: Staged | None


class Session:
    def __init__(self, process_id: int, user: User, database: str, policy: Policy, variables: Variables) -> None:
        self.process_id = process_id
        self.cancel_key = b""
        """Set by a front end that tells it to its client."""
        self.user = user
        self.database = database
        self.policy = policy
        self.variables = variables
        self.dialect: Dialect | None = None
        """Set by a front end whose protocol has a dialect of its own. Otherwise the group's holds."""
        self.time_limit = 0.0
        """The server's own statement timeout, which a client can only shorten."""
        self.notify: Callable[[Notice], None] = _ignore
        """Set by a front end that can tell its client something while a statement runs."""
        self.hang_up: Callable[[LakegateError], None] = _ignore
        self.is_at_end: Callable[[], bool] = lambda: True
        """Set by a front end whose client can send statements in batches: whether none follows in this one."""
        self.receive_copy: Callable[[CopyRequest, Callable[[Batch], None]], Awaitable[None]] | None = None
        """Set by a front end that can ask its client for rows. It hands each batch over on a thread."""
        self.transaction = Transaction.NONE
        self.staging: Staging | None = None
        self.temporary: Temporaries | None = None
        self.own_objects: OwnObjects | None = None
        """As its catalog last showed them."""
        self.savepoints: list[Savepoint] = []
        self.pinned_tables: dict[TableName, Table | None] = {}
        self.prepared: dict[str, Prepared] = {}
        self.portals: dict[str, Portal] = {}
        self.connected_at = self.statement_started = time.time_ns() // 1000
        self.transaction_started: int | None = None
        self.statement_text = ""
        self.statement_number: int | None = None
        """By which the journal knows its latest statement."""
        self.parameters: tuple[Sequence[Any], Sequence[Type | None]] | None = None
        self.record: Record | None = None
        self.activity: Literal["planning", "held", "queued", "running", "sending"] = "planning"
        self.past: Mapping[str, tuple[int, ...]] = {}
        """For a replay: the snapshots at which each table is to be read, by its full name. The newest is last."""
        self.is_leaving = False
        """The server is draining, so it may finish its transaction, and not begin another."""
        self.is_closed = False
        self._waiting: asyncio.Future[Any] | None = None
        self._cancel_cause: str | None = None

    @property
    def group(self) -> Group:
        return self.policy.group

    def branch_for(self, name: TableName) -> str:
        return MAIN_BRANCH if name.is_temporary else self.variables.branch

    @property
    def has_open_cursor(self) -> bool:
        """It may be reading any file that the session has written."""
        return any(name and portal.result for name, portal in self.portals.items())

    def change_policy(self, policy: Policy) -> None:
        """Whatever was checked under the old one, and has not reached the client yet, never will."""
        self.policy = policy
        self._revoke("a change of policy")

    def close(self, cause: str) -> None:
        """For `Gateway.close_session` alone."""
        self.is_closed = True
        self._revoke(cause)
        self.close_portals()
        # These refer back to it, so it would wait for the cycle collector with all its prepared statements.
        self.notify, self.hang_up, self.is_at_end = _ignore, _ignore, lambda: False
        self.receive_copy = self.record = None

    def _revoke(self, cause: str) -> None:
        self.cancel(cause)
        for portal in self.portals.values():
            if portal.result:
                portal.result.revoke(Cancelled(cause))

    @property
    def is_busy(self) -> bool:
        return self._waiting is not None

    def now(self) -> int:
        """The time that a transaction sees throughout."""
        if self.transaction_started is None:
            self.transaction_started = time.time_ns() // 1000
        return self.transaction_started

    def start_statement(self, text: str) -> None:
        if self.is_closed:
            raise Cancelled("a lost connection")
        self.statement_text, self._cancel_cause = text, None
        self.parameters, self.record, self.activity = None, None, "planning"
        self.statement_started = time.time_ns() // 1000
        if self.transaction_started is None:
            if self.is_leaving:
                self.hang_up(stopping())
                raise stopping()
            self.transaction_started = self.statement_started

    async def wait(self, awaitable: Awaitable[T]) -> T:
        """Every wait of a statement goes through here, so that a cancel or its timeout can end it."""
        self._waiting = waiting = asyncio.ensure_future(awaitable)
        timer = None
        if timeout := min(self.time_limit or self.variables.timeout, self.variables.timeout or self.time_limit):
            left = self.statement_started / 1e6 + timeout - time.time()
            timer = waiting.get_loop().call_later(max(left, 0), self.cancel, "statement timeout")
            if left <= 0:
                self.cancel("statement timeout")
        if self._cancel_cause:
            waiting.cancel()
        try:
            result = await waiting
            self.require_not_cancelled()  # it may have come when the wait was over, but before we went on
            return result
        except asyncio.CancelledError:
            if self._cancel_cause:
                raise Cancelled(self._cancel_cause) from None
            raise
        finally:
            self._waiting = None
            if timer:
                timer.cancel()

    def require_not_cancelled(self) -> None:
        if self._cancel_cause:
            raise Cancelled(self._cancel_cause)

    def cancel(self, cause: str = "user request") -> None:
        """Between statements this does nothing, as in PostgreSQL."""
        self._cancel_cause = cause
        if self._waiting:
            self._waiting.cancel()

    def require_working_transaction(self) -> None:
        if self.transaction is Transaction.FAILED:
            message = "current transaction is aborted, commands ignored until end of transaction block"
            raise LakegateError(State.IN_FAILED_SQL_TRANSACTION, message)

    def require_read_write(self, command: str) -> None:
        if self.variables.get("transaction_read_only") == "on":
            raise LakegateError(State.READ_ONLY_SQL_TRANSACTION, f"cannot execute {command} in a read-only transaction")

    def fail(self) -> None:
        """The front end has sent the client an error."""
        if self.transaction is Transaction.NONE:
            self.end_transaction(commit=False)
            return
        self.transaction = Transaction.FAILED
        if self.savepoints:
            self.variables.restore(self.savepoints[-1].values)
        else:
            self.variables.end_transaction(commit=False)

    def sync(self) -> None:
        """The client's batch of statements is over, and with it any transaction that it did not open itself.

        If `has_to_commit`, the front end has called `Gateway.commit` first.
        """
        if self.transaction is Transaction.NONE:
            self.end_transaction(commit=True)

    @property
    def has_to_commit(self) -> bool:
        return self.staging is not None and self.transaction is Transaction.NONE

    def drop_staging(self) -> Future[None] | None:
        """What has not been committed by now never will be. Its files are deleted in the background."""
        staging, self.staging = self.staging, None
        return staging.end() if staging else None

    async def end_staging(self) -> None:
        if deleting := self.drop_staging():
            await asyncio.shield(asyncio.wrap_future(deleting))

    def end_transaction(self, *, commit: bool) -> None:
        if self.staging:
            self.drop_staging()
        self.transaction, self.transaction_started = Transaction.NONE, None
        self.variables.end_transaction(commit=commit)
        self.savepoints.clear()
        self.pinned_tables.clear()
        for name, portal in list(self.portals.items()):
            if portal.hold and (commit or not portal.is_new):
                portal.is_new = False
            else:
                self.close_portal(name)

    def add_prepared(self, name: str, prepared: Prepared) -> None:
        if name and name in self.prepared:
            raise LakegateError(State.DUPLICATE_PREPARED_STATEMENT, f'prepared statement "{name}" already exists')
        require_room(len(self.prepared), MAX_PREPARED, "prepared statements")
        self.prepared[name] = prepared

    def find_prepared(self, name: str) -> Prepared:
        if name not in self.prepared:
            raise LakegateError(State.INVALID_SQL_STATEMENT_NAME, f'prepared statement "{name}" does not exist')
        return self.prepared[name]

    def add_portal(self, name: str, portal: Portal) -> None:
        if name in self.portals:
            if name:
                raise LakegateError(State.DUPLICATE_CURSOR, f'cursor "{name}" already exists')
            self.close_portal(name)
        require_room(len(self.portals), MAX_PORTALS, "open cursors")
        self.portals[name] = portal

    def find_portal(self, name: str) -> Portal:
        if name not in self.portals:
            raise LakegateError(State.INVALID_CURSOR_NAME, f'cursor "{name}" does not exist')
        return self.portals[name]

    def close_portal(self, name: str) -> None:
        if (portal := self.portals.pop(name, None)) and portal.result:
            portal.result.close()

    def close_portals(self, *, keep: set[str] | frozenset[str] = frozenset()) -> None:
        for name in self.portals.keys() - keep:
            self.close_portal(name)


def _ignore(news: Notice | LakegateError) -> None:
    pass


def require_room(count: int, limit: int, what: str) -> None:
    if count >= limit:
        raise LakegateError(State.PROGRAM_LIMIT_EXCEEDED, f"a session can have at most {limit} {what}")
