"""A connection's statements, MySQL's way: autocommit, errors that leave a transaction open, SET, USE and KILL."""

import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from lakegate.errors import LakegateError, Notice, State, Unsupported
from lakegate.gateway import Gateway, Result, single
from lakegate.gateway.identity import User
from lakegate.gateway.session import Transaction
from lakegate.proxy.mysql.errors import UNKNOWN, code_of
from lakegate.proxy.mysql.shows import Show
from lakegate.proxy.mysql.variables import VERSION, Value, Variables
from lakegate.proxy.parameters import Arguments
from lakegate.sql import commands
from lakegate.sql.binder import ResultColumn
from lakegate.sql.definitions.commands import Definition
from lakegate.sql.dialects import Dialect, tokens
from lakegate.sql.keywords import quote_name
from lakegate.sql.lexer import Kind
from lakegate.sql.reader import Reader
from lakegate.sql.shapes import Query
from lakegate.sql.types import INT4, TEXT
from lakegate.sql.values.formatting import text_formatter

_OWN_VERBS = ("set", "use", "kill", "show", "describe", "desc", "explain")
_EXPLAINED = ("select", "with", "insert", "update", "delete", "analyze", "(")
_LEVELS = ("read uncommitted", "read committed", "repeatable read", "serializable")
_WARNINGS = (ResultColumn.of("Level", TEXT), ResultColumn.of("Code", INT4), ResultColumn.of("Message", TEXT))
_USES_THE_SESSION = re.compile(r"@|(?:database|schema|version|user)\s*\(|current_user", re.IGNORECASE)
_NATIVE = Dialect("mysql", is_native=True)
_SAVEPOINT = "\0statement"


class Statements:
    def __init__(self, gateway: Gateway, user: User, database: str, process_id: int) -> None:
        """A user of several groups may connect without naming one, which is how clients come to send KILL QUERY."""
        self.variables = Variables(gateway.access.config.limits.max_statement_size)
        self.warnings: list[tuple[str, int, str]] = []
        self._gateway = gateway
        self._has_group = bool(database) or len(user.groups) <= 1
        group = database or (gateway.access.directory.only_group(user, "") if self._has_group else user.groups[0])
        self.session = gateway.open_session(user, self._group_in(user, group), {}, process_id)
        self.session.dialect = _NATIVE

    def _group_in(self, user: User, database: str) -> str:
        """A database's name is a group's, `group.schema`, or for a user of one group a schema's."""
        if database not in user.groups and len(user.groups) == 1:
            return user.groups[0]
        return database if database in user.groups else database.partition(".")[0]

    async def use(self, database: str) -> None:
        gateway, session = self._gateway, self.session
        schema = database
        if not (self._has_group and await single.has_schema(gateway, session, database)):
            group = self._group_in(session.user, database)
            schema = database.removeprefix(f"{group}.")
            if group != session.database:
                await self._commit()
                gateway.access.directory.group(session.user, group)
                self._reopen(group)
            self._has_group = True
            if not await single.has_schema(gateway, self.session, schema):
                if database != group:
                    raise LakegateError(State.INVALID_SCHEMA_NAME, f'"{database}" is neither a group nor a schema')
                return
        self.variables.settings["search_path"] = quote_name(schema)
        self.variables.restore(self.session)

    def reset(self) -> None:
        path = {name: value for name, value in self.variables.settings.items() if name == "search_path"}
        self.variables = Variables(self._gateway.access.config.limits.max_statement_size)
        self._reopen(self.session.database)
        self.variables.settings |= path
        self.variables.restore(self.session)

    def _reopen(self, group: str) -> None:
        old, hang_up = self.session, self.session.hang_up
        self._gateway.close_session(old)
        self.session = self._gateway.open_session(old.user, group, {}, old.process_id)
        self.session.dialect, self.session.hang_up = _NATIVE, hang_up
        self.variables.settings.pop("search_path", None)
        self.variables.restore(self.session)

    def note(self, notices: list[Notice]) -> None:
        self.warnings += [("Warning" if each.severity == "WARNING" else "Note", UNKNOWN, str(each)) for each in notices]

    def note_error(self, error: LakegateError) -> None:
        self.warnings = [("Error", code_of(error)[0], str(error))]

    async def describe(self, sql: str) -> single.Columns:
        """Nothing, if that must wait for the parameters' types."""
        if tokens.first_word(sql, "mysql") in _OWN_VERBS:
            return ()
        statement = await self._parse(sql)
        try:
            prepared = await self._gateway.prepare(self.session, statement, ())
        except LakegateError as error:
            if error.sqlstate not in single.NEEDS_TYPES:
                raise
            return ()
        return single.as_labelled(statement, prepared.columns) or ()

    @asynccontextmanager
    async def running(self, sql: str, arguments: Arguments) -> AsyncIterator[Result]:
        """An error inside, while the rows are read, undoes the statement and nothing else."""
        earlier, self.warnings = self.warnings, []
        is_listing, self.session.transaction_started = False, time.time_ns() // 1000  # now() is the statement's time
        if tokens.first_word(sql, "mysql") in _OWN_VERBS:
            reader = await self._gateway.workers.run(partial(tokens.read, sql, "mysql"))
            if reader.take("show warnings", "show errors"):
                self.warnings = earlier
                yield Result.of_rows("SHOW", _WARNINGS, earlier)
                return
            if await self._carry_out(reader, arguments):
                yield Result("")
                return
            if not (reader.peek().syntax != "show" and reader.peek(1).syntax in _EXPLAINED):
                sql, is_listing = await self._as_query(reader), True
        if not self._has_group and not (is_listing and "information_schema." not in sql):
            self._require_no_table(sql)
        gateway, session, statement = self._gateway, self.session, await self._parse(sql)
        is_undoable = await self._begin(statement)
        try:
            yield single.hold(session, await single.run_parsed(gateway, session, statement, *arguments))
        except Exception:
            if is_undoable and session.savepoints and not session.is_closed:
                await gateway.run(session, commands.RollbackTo(_SAVEPOINT))
            raise
        finally:
            session.close_portal("")
            if is_undoable:
                del session.savepoints[-1:]
            if isinstance(statement, commands.End | commands.RollbackTo):
                self.variables.restore(session)

    async def _begin(self, statement: commands.Statement) -> bool:
        """Open or end a transaction, as MySQL does before such a statement. Gives whether a savepoint was made."""
        gateway, session = self._gateway, self.session
        if isinstance(statement, commands.Copy | commands.CopyFrom | commands.Declare | commands.Prepare):
            raise Unsupported("this statement of PostgreSQL's on the MySQL port")
        if isinstance(statement, commands.Begin | commands.Truncate | commands.CallProcedure | Definition):
            if not getattr(statement, "is_temporary", False):
                await self._commit()
                return False
        elif session.transaction is Transaction.NONE and not self.variables.system["autocommit"]:
            await gateway.run(session, commands.Begin("BEGIN", {}))
        if is_undoable := session.transaction is Transaction.OPEN and isinstance(statement, Query | Definition):
            await gateway.run(session, commands.Savepoint(_SAVEPOINT))
        return is_undoable

    async def _commit(self) -> None:
        if self.session.transaction is Transaction.OPEN:
            await self._gateway.run(self.session, commands.End(commit=True, chain=False, text="COMMIT"))

    async def _parse(self, sql: str) -> commands.Statement:
        session = self.session
        if _USES_THE_SESSION.search(sql):
            schema = single.schema_of(session) if self._has_group else None
            known = {"schema()": schema, "version()": VERSION, "user()": f"{session.user.name}@%"}
            session.dialect = _NATIVE._replace(constants=tuple((self.variables.constants() | known).items()))
        try:
            return await single.parse_one(self._gateway, session, sql)
        finally:
            session.dialect = _NATIVE

    def _require_no_table(self, sql: str) -> None:
        """Until a group is chosen, there are just the statements with which a driver starts."""
        is_harmless = tokens.first_word(sql, "mysql") in ("select", "commit", "rollback")
        if not is_harmless or any(token.syntax == "from" for token in tokens.tokenize(sql, "mysql")):
            self._gateway.access.directory.only_group(self.session.user, "as the database, or with USE")

    async def _as_query(self, reader: Reader) -> str:
        session = self.session
        show = Show(
            reader, single.schema_of(session), session.user.groups, session.database if self._has_group else None
        )
        sql = show.query(self.variables.system)
        if show.check:
            await self._gateway.prepare(session, await self._parse(show.check), ())
        return sql

    async def _carry_out(self, reader: Reader, arguments: Arguments) -> bool:
        """False, with the reader where it was, for a statement that gives rows."""
        if reader.take("use"):
            await self.use(".".join(reader.dotted_name()))
        elif reader.take("kill"):
            is_all = reader.take("query", "connection") != "query"
            await self._gateway.everywhere.stop_session(self.session.user, reader.integer(), is_ended=is_all)
        elif reader.take("set"):
            was_manual = not self.variables.system["autocommit"]
            await self._set(reader, arguments)
            while reader.take(","):
                await self._set(reader, arguments)
            if was_manual and self.variables.system["autocommit"]:
                await self._commit()
        else:
            return False
        reader.finish()
        return True

    async def _set(self, reader: Reader, arguments: Arguments) -> None:
        session, variables = self.session, self.variables
        if reader.take("global", "persist", "@@ global"):
            raise Unsupported("SET GLOBAL", hint="The server's settings are in its config file.")
        is_lasting = reader.take("session", "local")
        if reader.take("names", "character set", "charset"):
            variables.set(session, "character_set_client", reader.next().text.replace("default", "utf8mb4"))
            if reader.take("collate"):
                reader.next()
        elif reader.take("transaction"):
            if not is_lasting:
                raise Unsupported(
                    "SET TRANSACTION", hint="Use SET SESSION TRANSACTION, or START TRANSACTION READ ONLY."
                )
            if reader.take("isolation level"):
                variables.set(session, "transaction_isolation", reader.expect(*_LEVELS).upper().replace(" ", "-"))
            else:
                variables.set(
                    session, "transaction_read_only", int(reader.expect("read only", "read write") == "read only")
                )
        else:
            mark = reader.take("@@ session .", "@@ local .", "@@", "@")
            name = ".".join(reader.dotted_name()).lower()
            reader.expect("=", ":=")
            if mark != "@" and reader.take("default"):
                variables.reset(session, name)
            else:
                (variables.set_user if mark == "@" else variables.set)(
                    session, name, await self._value(reader, arguments)
                )

    async def _value(self, reader: Reader, arguments: Arguments) -> Value:
        first, *more = given = reader.until(",")
        if not more and re.fullmatch(r"\$[1-9]\d*", first.text) and int(first.text[1:]) <= len(arguments.texts):
            text, kind = arguments.texts[int(first.text[1:]) - 1], arguments.types[int(first.text[1:]) - 1]
            return int(text) if text and kind and kind.is_integer else text
        if not more and first.kind is not Kind.NUMBER:
            return {"null": None, "true": 1, "false": 0}.get(first.syntax, first.text)
        if not more and first.text.isdecimal() and len(first.text) < 30:
            return int(first.text)
        result = await single.run_parsed(
            self._gateway, self.session, await self._parse(f"SELECT {reader.text_of(given)}")
        )
        rows = [(row[0], batch.types[0]) async for batch in single.batches_of(result) for row in batch.rows()]
        if len(rows) != 1 or rows[0][0] is None:
            return None
        value, kind = rows[0]
        return (
            int(value)
            if kind.is_integer or kind.name == "bool"
            else text_formatter(kind, self.session.variables.zone)(value)
        )
