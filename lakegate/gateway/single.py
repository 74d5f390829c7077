"""One statement from its text to its result, for front ends whose clients send a statement at a time."""

import json
import logging
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from lakegate.errors import LakegateError, Refusal, State, Unsupported, too_deeply_nested
from lakegate.gateway.explain import refused_report
from lakegate.gateway.gateway import Gateway
from lakegate.gateway.identity import User
from lakegate.gateway.plans import Declared
from lakegate.gateway.results import Result
from lakegate.gateway.session import Portal, Prepared, Session
from lakegate.sql import commands
from lakegate.sql.binder import ResultColumn
from lakegate.sql.commands import Statement
from lakegate.sql.dialects.labels import labelled
from lakegate.sql.shapes import Query
from lakegate.sql.types import Type
from lakegate.sql.values.arrow import Batch
from lakegate.sql.values.datetimes import Clock
from lakegate.sql.values.parsing import parse_value

log = logging.getLogger(__name__)

NEEDS_TYPES = (State.INDETERMINATE_DATATYPE, State.AMBIGUOUS_FUNCTION)
"""The errors of a statement that cannot be described until its parameters' types are known."""

Columns = tuple[ResultColumn, ...]
_EXPLAIN = re.compile(r"^\s*explain\s", re.IGNORECASE)
Texts = Sequence[str | None]
"""Parameters, each written as PostgreSQL reads a value of the type that is inferred for it."""


@contextmanager
def brief_session(gateway: Gateway, user: User, database: str, settings: Mapping[str, str]) -> Iterator[Session]:
    session = gateway.open_session(user, database, dict(settings))
    try:
        yield session
    finally:
        gateway.close_session(session)


async def run_one(gateway: Gateway, session: Session, sql: str, texts: Texts = ()) -> Result:
    return await run_parsed(gateway, session, await parse_one(gateway, session, sql), texts)


async def parse_one(gateway: Gateway, session: Session, sql: str) -> Statement:
    statements = await gateway.parse(session, sql)
    if len(statements) != 1:
        message = f"expected one statement, and there are {len(statements)}"
        raise LakegateError(State.SYNTAX_ERROR, message, hint="Send each by itself." if statements else None)
    return statements[0]


def explaining(sql: str) -> str:
    """The statement that `explanation` takes."""
    return f"EXPLAIN (FORMAT JSON) {_EXPLAIN.sub('', sql)}"


async def explanation(gateway: Gateway, session: Session, statement: Statement, texts: Texts = ()) -> dict[str, Any]:
    try:
        result = await run_parsed(gateway, session, statement, texts)
    except Refusal as refusal:  # while the types of its parameters were being inferred
        return refused_report(session, refusal)
    (batch,) = [each async for each in batches_of(result)]
    return dict(json.loads(batch.rows()[0][0]))


async def run_parsed(
    gateway: Gateway, session: Session, statement: Statement, texts: Texts = (), declared: Declared = ()
) -> Result:
    """Outside a transaction block a write is committed. A session that goes on calls `sync` or `fail` afterwards."""
    result = await gateway.run(session, statement, *await bind(gateway, session, statement, texts, declared))
    result.columns = as_labelled(statement, result.columns)
    if session.has_to_commit:
        await gateway.commit(session)
    return result


async def bind(
    gateway: Gateway, session: Session, statement: Statement, texts: Texts, declared: Declared = ()
) -> tuple[Sequence[Any], tuple[Type, ...]]:
    """The parameters' values and types."""
    if not texts and "$" not in statement.text:
        return (), ()
    types = (await gateway.prepare(session, statement, declared)).parameter_types
    if len(texts) != len(types):
        message = f"the statement takes {len(types)} parameters, and was given {len(texts)}"
        raise LakegateError(State.UNDEFINED_PARAMETER, message, hint="Write them as $1, $2 and so on.")
    clock = Clock(session.variables.zone, session.now())
    return await session.wait(gateway.workers.run(partial(parameter_values, texts, types, clock))), types


def parameter_values(texts: Texts, types: Sequence[Type], clock: Clock) -> list[Any]:
    return [None if text is None else parse_value(text, kind, clock) for text, kind in zip(texts, types, strict=True)]


def as_labelled(statement: Statement | None, columns: Columns | None) -> Columns | None:
    """Under the names that the client's own database would give them."""
    if not (columns and isinstance(statement, Query) and statement.labels):
        return columns
    names = labelled(statement.labels, [column.name for column in columns])
    return tuple(ResultColumn(name, each.type, each.declared) for name, each in zip(names, columns, strict=True))


def require_self_contained(statement: Statement, hint: str) -> None:
    """For a session that ends with its statement, where a SET or a BEGIN would seem to work and then be lost."""
    is_whole = isinstance(statement, Query | commands.Recorded | commands.Explain | commands.Show)
    if not is_whole or getattr(statement, "is_temporary", False):
        raise Unsupported("a statement that needs a lasting session", hint=hint)


def hold(session: Session, result: Result) -> Result:
    """So that reading on fails once the session has been closed, or its policy has changed."""
    session.add_portal("", Portal(Prepared(None), result=result))
    return result


def changed_rows(result: Result) -> int | None:
    count = result.tag.rpartition(" ")[2]
    return int(count) if count.isdecimal() else None


def schema_of(session: Session) -> str:
    return next(iter(session.variables.search_path), "")


async def has_schema(gateway: Gateway, session: Session, name: str) -> bool:
    result = await run_one(gateway, session, "SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = $1", [name])
    return bool([batch async for batch in batches_of(result)])


async def batches_of(result: Result) -> AsyncIterator[Batch]:
    """The statement is recorded, and its engine freed, once these have been read or `result` is closed."""
    while batch := await result.fetch():
        yield batch


def as_lakegate_error(error: Exception) -> LakegateError:
    """What a client is told. A fault of our own is logged."""
    if not isinstance(error, LakegateError | RecursionError):
        log.error("a statement failed unexpectedly", exc_info=error)
    # Its frames refer back to it, so all that the statement held would wait for the cycle collector.
    error.__traceback__ = error.__cause__ = error.__context__ = None
    if isinstance(error, LakegateError):
        return error
    if isinstance(error, RecursionError):
        return too_deeply_nested()
    return LakegateError(State.INTERNAL_ERROR, "internal error", hint="The server's log has the cause.")
