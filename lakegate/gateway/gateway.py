"""The gateway as front ends see it: open a session, then parse, prepare and run its statements."""

import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any

from lakegate.config import Config, EngineConfig
from lakegate.config.plugins import build_component
from lakegate.config.settings import BUILT_IN_ENGINE, Tracing
from lakegate.engines import Engine, EngineSetup
from lakegate.engines.remote.drivers import require_driver
from lakegate.engines.threads import Workers
from lakegate.errors import ConfigError, LakegateError, State
from lakegate.gateway import transactions
from lakegate.gateway.access import Access
from lakegate.gateway.caches import BoundedCache
from lakegate.gateway.cautions import Cautions
from lakegate.gateway.credentials import Throttle
from lakegate.gateway.dispatch import columns_of, inner_query, run_command
from lakegate.gateway.identity import User
from lakegate.gateway.mappings import Mappings
from lakegate.gateway.peers import Peers
from lakegate.gateway.peers.sessions import Everywhere
from lakegate.gateway.planner import Planner
from lakegate.gateway.plans import Declared
from lakegate.gateway.procedures import history
from lakegate.gateway.procedures.calls import Procedures
from lakegate.gateway.queries import Queries
from lakegate.gateway.record import Record
from lakegate.gateway.results import Result
from lakegate.gateway.routing.fleet import Fleet
from lakegate.gateway.session import Prepared, Session
from lakegate.gateway.variables import Variables
from lakegate.gateway.writing.writes import Writes
from lakegate.journal import Journal
from lakegate.lake.lake import Lake
from lakegate.sql import commands
from lakegate.sql.commands import Statement
from lakegate.sql.definitions.commands import CreateTable
from lakegate.sql.dialects import Dialect, parse_in_dialect
from lakegate.sql.inputs import Arguments
from lakegate.sql.keywords import quote_name
from lakegate.sql.shapes import Query, split_quickly
from lakegate.sql.statements import parse_fully
from lakegate.sql.types import TEXT
from lakegate.system import SystemTables
from lakegate.system.viewer import Viewer

if TYPE_CHECKING:
    from lakegate.journal.spans import Spans

log = logging.getLogger(__name__)

_NEED_A_RESTART = (
    "catalogs",
    "listen",
    "workers",
    "state",
    "cache",
    "storage",
    "journal",
    "tracing",
    "engines",
    "routing",
)
# Longer texts are split on a thread: the quick way holds the interpreter, and the full way is slower still.
_QUICK_TEXT, _SHORT_TEXT = 20_000, 500
_UNQUEUED = 4  # room in each engine for catalog queries, which do not queue
_TEXTS_BYTES = 16_000_000
_ENDS_A_FAILURE = (commands.End, commands.RollbackTo)
_BUILT_IN = EngineConfig(name=BUILT_IN_ENGINE, type="duckdb", threads=2, memory_limit="1GB")  # type: ignore[call-arg]


class Gateway:
    """Use it from one event loop. Building it contacts no catalog and no engine."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.started_at = time.time_ns() // 1000
        self.sessions: dict[int, Session] = {}
        self.is_draining = False
        self.workers = Workers("gateway", 32, when_stuck=1000)
        self._texts: BoundedCache[list[Statement]] = BoundedCache(_TEXTS_BYTES)
        with ExitStack() as stack:
            self.lake = Lake(config)
            stack.callback(self.lake.close)
            spans = config.tracing and stack.enter_context(closing(_spans(config.tracing)))
            self.journal = Journal.of(config)
            stack.callback(self.journal.close)
            self.peers = Peers(self.journal)
            if spans:
                self.journal.observers.append(spans.export)
            self.engines = {each.name: self._engine(each, at, stack) for at, each in enumerate(config.engines)}
            members = [(each, self.engines[each.name]) for each in config.engines]
            if not any(engine.is_embedded for _, engine in members):
                members.append((_BUILT_IN, self._engine(_BUILT_IN, 0, stack)))
            embedded = next((each.name, engine) for each, engine in members if engine.is_embedded)
            self.fleet = Fleet(config.routing, members, self.journal, self.peers)
            self.mappings = Mappings(self.engines, self.lake)
            self.access = Access(config, self.fleet, self.mappings, None)
            self.access.take_effect()
            self._resources = stack.pop_all()
        self.everywhere = Everywhere(self)
        self.throttle = Throttle()
        self.cautions = Cautions()
        self.live_tables: dict[str, Callable[[Viewer], list[tuple[Any, ...]]]] = {}  # filled by the packages above
        self.system = SystemTables(self.lake, self.journal)
        self.queries = Queries(self, Planner(self.lake, self.mappings, embedded, config.cache.plans_size))
        self.writes = Writes(self)
        self.procedures = Procedures(self, history.PROCEDURES)
        self.fleet.trials.on_bar = self.queries.answers.clear  # the engine may have filled it
        gauge = self.journal.metrics.gauge
        gauge("lakegate_sessions", "Open sessions.", lambda: len(self.sessions))
        gauge("lakegate_plan_cache_bytes", "Size of the plan cache.", lambda: self.queries.planner.cache.used_bytes)
        gauge("lakegate_result_cache_bytes", "Size of the result cache.", lambda: self.queries.answers.used_bytes)
        for cache, counts in (("plan", self.queries.plan_lookups), ("result", self.queries.result_lookups)):
            name = f"lakegate_{cache}_cache_lookups"
            self.journal.metrics.counters(name, f"Lookups in the {cache} cache.", "outcome", counts.copy)

    def _engine(self, config: EngineConfig, at: int, stack: ExitStack) -> Engine:
        setup = EngineSetup(
            config.name,
            tuple(self.config.catalogs),
            self.lake.storage.allowed,
            config.max_concurrency + _UNQUEUED,
            self.config.workers,
        )
        engine: Engine = build_component("engine", config, ("engines", at), setup)
        stack.callback(engine.close)
        return engine

    def close(self) -> None:
        for session in list(self.sessions.values()):
            self.close_session(session)
        for group in self.access.groups.values():
            group.close()
        self.workers.close()
        self.writes.close()
        self.procedures.workers.close()
        self._resources.close()

    def open_session(self, user: User, database: str, settings: dict[str, str], process_id: int = 0) -> Session:
        """The front end has authenticated the user. It may have had to tell the client an id before that."""
        group, most = self.access.directory.group(user, database), self.access.config.limits.max_connections
        if self.is_draining:
            raise LakegateError(State.CANNOT_CONNECT_NOW, "the server is stopping")
        if len(self.sessions) >= most:
            raise LakegateError(State.TOO_MANY_CONNECTIONS, f"too many connections: limits.max_connections is {most}")
        defaults = {
            "max_connections": str(most),
            "session_authorization": user.name,
            "search_path": ", ".join(map(quote_name, group.config.search_path)),
        }
        variables = Variables(defaults, settings)
        session = Session(
            process_id or self.everywhere.new_process_id(),
            user,
            database,
            self.access.policies.of(user, group),
            variables,
        )
        session.time_limit = self.access.config.limits.statement_timeout
        self.sessions[session.process_id] = session
        return session

    def prepare_reload(self, config: Config) -> Access:
        """Raises ConfigError, and changes nothing. It may wait on a catalog, so it belongs on a thread."""
        fixed = {name: getattr(self.config, name) for name in _NEED_A_RESTART}
        if changed := [name for name, value in fixed.items() if getattr(config, name) != value]:
            log.warning("the changes to %s take effect only after a restart", ", ".join(changed))
        config = config.model_copy(update=fixed).check_references()
        if (config.tls is None) != (self.config.tls is None):
            raise ConfigError("switching TLS on or off needs a restart", ("tls",))
        access = Access(config, self.fleet, self.mappings, self.access)
        access.require_fit(self.lake)
        return access

    def reload(self, access: Access) -> None:
        """Binds every open session at once. One whose policy is as it was notices nothing."""
        earlier, self.access = self.access, access
        self.fleet.trials.forget_pending()
        for group in set(earlier.groups.values()) - set(access.groups.values()):
            group.close()
        for session in list(self.sessions.values()):
            try:
                access.directory.require_same_login(session.user.name, earlier.directory)
                session.user = access.directory.user(session.user.name)
                policy = access.policies.of(session.user, access.directory.group(session.user, session.database))
            except LakegateError as error:
                message = f"terminating connection because the config has changed: {error.message}"
                session.hang_up(LakegateError(State.ADMIN_SHUTDOWN, message))
                self.close_session(session)
                continue
            session.time_limit = access.config.limits.statement_timeout
            if policy is not session.policy:
                session.change_policy(policy)
        access.take_effect()

    def close_session(self, session: Session, cause: str = "a lost connection") -> None:
        session.close(cause)
        self.writes.end_session(session)
        self.sessions.pop(session.process_id, None)

    async def parse(self, session: Session, text: str) -> list[Statement]:
        name = session.dialect.name if session.dialect else session.group.config.dialect
        dialect = None if name == "postgres" else session.dialect or Dialect(name)
        key = (dialect, text) if dialect else text
        if statements := self._texts.get(key):
            return statements
        session.start_statement(text)
        try:
            if dialect:
                statements = await session.wait(self.workers.run(partial(parse_in_dialect, text, dialect)))
            elif len(text) <= _QUICK_TEXT and (query := split_quickly(text)):
                statements = [query]
            elif len(text) <= _SHORT_TEXT:
                statements = parse_fully(text)
            else:
                statements = await session.wait(self.workers.run(partial(parse_fully, text)))
        except LakegateError as error:
            Record(self.journal, session, Query(text, None, ())).finish(error)
            raise
        if len(text) <= _QUICK_TEXT:
            self._texts.put(key, statements, 1000 + 40 * len(text))
        return statements

    async def prepare(self, session: Session, statement: Statement | None, declared: Declared) -> Prepared:
        """Infer the types of the parameters and the result. This runs nothing."""
        if statement is None:
            return Prepared(None)
        if not isinstance(statement, _ENDS_A_FAILURE):
            session.require_working_transaction()
        if isinstance(statement, commands.CallProcedure):
            session.start_statement(statement.text)
            return await self.procedures.prepare(session, statement, declared)
        query, columns = inner_query(statement), columns_of(session, statement)
        if query is None or (
            isinstance(statement, commands.Explain | CreateTable) and "$" not in query.text and not declared
        ):
            return Prepared(statement, tuple(kind or TEXT for kind in declared), columns)
        session.start_statement(statement.text)
        record = Record(self.journal, session, query)
        try:
            plan, _ = await self.queries.plan(session, query, Arguments(query.literals, None), declared, record)
        except LakegateError as error:
            await record.fail(error)
            raise
        return Prepared(statement, plan.parameter_types, (plan.columns or None) if statement is query else columns)

    def run(
        self, session: Session, statement: Statement, parameters: Sequence[Any] = (), types: Declared = ()
    ) -> Awaitable[Result]:
        if not isinstance(statement, _ENDS_A_FAILURE):
            session.require_working_transaction()
        session.start_statement(statement.text)
        if parameters:
            session.parameters = parameters, types
        if isinstance(statement, Query):
            return self.queries.run(session, statement, parameters, types)
        return run_command(self, session, statement, parameters, types)

    async def commit(self, session: Session) -> None:
        """At the end of a batch of statements, for a session that `has_to_commit`."""
        await transactions.commit(self, session, "COMMIT")

    async def run_prepared(self, session: Session, prepared: Prepared, parameters: Sequence[Any]) -> Result:
        if prepared.statement is None:
            return Result("")
        result = await self.run(session, prepared.statement, parameters, prepared.parameter_types)
        if result.columns is not prepared.columns and prepared.columns and isinstance(prepared.statement, Query):
            # The client decodes rows by the description that it was given, and a table may have changed since.
            if [(each.name, each.declared.oid) for each in result.columns or ()] != [
                (each.name, each.declared.oid) for each in prepared.columns
            ]:
                result.close()
                raise LakegateError(State.FEATURE_NOT_SUPPORTED, "cached plan must not change result type")
            prepared.columns = result.columns
        return result


def _spans(settings: Tracing) -> "Spans":
    require_driver("opentelemetry.exporter.otlp.proto.http", "otel", "tracing")
    from lakegate.journal.spans import Spans

    return Spans(settings)
