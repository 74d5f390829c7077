"""The one suite that every engine passes. An engine's test file subclasses `Conformance` and gives it a `subject`."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any
from uuid import uuid4

import psycopg
import pytest

from lakegate.errors import EngineDown
from tests.answers.compare import ask, difference, statement_files, statements
from tests.answers.generator import expressions
from tests.fixtures.gateway import Server
from tests.servers.process import free_port
from tests.waiting import eventually

ENDLESS = "SELECT max(a.id * b.id + c.id * d.id) FROM shop.orders a, shop.orders b, shop.orders c, shop.orders d"


@dataclass(frozen=True)
class Subject:
    server: Server
    """It has the `shop` tables, no result cache, and the groups `shop` (read-only) and `guarded` (shop.GUARDS)."""
    engine: str
    least_share: float
    """Of the suite's statements, how many the engine must run and not decline."""
    is_running: Callable[[str], bool]
    """Whether the engine itself is working on a statement that holds this text."""
    told: Callable[[str], str] | None
    """The client tags, as the engine reports them for the statement that held this text. None if it is embedded."""
    unreachable: Callable[[int], dict[str, Any]] | None
    """The engine's entry in the config, with this closed loopback port. None if it is embedded."""
    traps: tuple[str, ...] = ()
    """Further statements, for what this engine is known to do its own way."""
    connections: int = 2

    @property
    def hint(self):
        return f" /* engine_hint='{self.engine}' */"


def run_all(subject, oracle, suite, user):
    """Each statement with our outcome and PostgreSQL's. An engine waits as much as it works, so a few run at once."""

    def run(share):
        with subject.server.connect("shop", user) as ours, psycopg.connect(oracle, autocommit=True) as real:
            ours.execute(f"SET engine_hint = '{subject.engine}'")
            return [(sql, ask(ours, sql), ask(real, sql)) for sql in suite[share :: subject.connections]]

    with ThreadPoolExecutor(subject.connections) as pool:
        return list(chain.from_iterable(pool.map(run, range(subject.connections))))


def differences(outcomes):
    return {sql: how for sql, ours, real in outcomes if not ours.is_declined and (how := difference(ours, real))}


class Conformance:
    @pytest.fixture
    def mark(self):
        return f"m{uuid4().hex}"

    @pytest.fixture
    def connection(self, subject):
        with subject.server.connect("shop") as connection:
            connection.execute(f"SET engine_hint = '{subject.engine}'")
            yield connection

    def test_every_answer_is_postgresqls(self, subject, oracle, mark):
        suite = [*(sql for name in statement_files() for sql in statements(name)), *subject.traps]
        outcomes = run_all(subject, oracle, suite, mark)
        ran = sum(not ours.is_declined for _, ours, _ in outcomes)
        print(f"{subject.engine} ran {ran} of {len(outcomes)} statements")
        assert differences(outcomes) == {}
        assert ran >= subject.least_share * len(outcomes)
        answered = "SELECT DISTINCT engine FROM lakegate.queries WHERE user_name = %s AND sqlstate IS NULL AND sql ~ %s"
        assert subject.server.rows(answered, [mark, r" shop\."]) == [(subject.engine,)]

    @pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.heavy) for seed in (1, 2, 3))])
    def test_generated_expressions(self, subject, oracle, seed):
        outcomes = run_all(subject, oracle, list(expressions(seed, 80)), "generated")
        assert differences(outcomes) == {}
        assert sum(not ours.sqlstate for _, ours, _ in outcomes) >= 30 * subject.least_share

    @pytest.mark.parametrize("text", ["it's", "back\\slash\\", "\\'; --", '"{0}" %s ? $1 :a ${x}', "é😀\n\t", ""])
    def test_a_value_stays_a_value(self, connection, text):
        sql = "SELECT %s || '', id FROM shop.users WHERE id = %s AND name <> %s"
        assert connection.execute(sql, [text, 3, text]).fetchall() == [(text, 3)]

    def test_a_large_result_streams_whole_and_in_order(self, connection):
        sql = f"SELECT o.id * 100 + u.id, '{'x' * 100}' FROM shop.orders o, shop.users u WHERE u.id <= 30 ORDER BY 1"
        orders = [number for (number,) in connection.execute("SELECT id FROM shop.orders ORDER BY 1")]
        with connection.transaction(), connection.cursor("rows") as cursor:
            cursor.itersize = 7000
            assert [row[0] for row in cursor.execute(sql)] == [n * 100 + k for n in orders for k in range(1, 31)]

    def test_a_result_too_large_to_hold_begins_at_once(self, subject, connection, mark):
        sql = f"SELECT a.id, b.id, c.id FROM shop.orders a, shop.orders b, shop.orders c WHERE a.status <> '{mark}'"
        with connection.transaction(), connection.cursor("rows") as cursor:
            assert len(cursor.execute(sql).fetchmany(1000)) == 1000
        eventually(lambda: not subject.is_running(mark))
        assert connection.execute("SELECT count(*) FROM shop.edges").fetchall() == [(8,)]

    @pytest.mark.parametrize("how", ["cancel", "disconnect", "timeout"])
    def test_stopping_a_statement_stops_it_in_the_engine(self, subject, mark, how):
        connection = subject.server.connect("shop")
        connection.execute(f"SET statement_timeout = {3000 if how == 'timeout' else 0}")
        connection.pgconn.send_query(f"{ENDLESS} WHERE a.status <> '{mark}'{subject.hint}".encode())
        if how != "timeout":
            eventually(lambda: subject.is_running(mark))
        if how == "cancel":
            connection.cancel_safe()
        if how != "disconnect":
            eventually(lambda: connection.pgconn.consume_input() or not connection.pgconn.is_busy())
            assert connection.pgconn.get_result().error_field(psycopg.pq.DiagnosticField.SQLSTATE) == b"57014"
        connection.close()
        eventually(lambda: not subject.is_running(mark))
        assert subject.server.rows("SELECT count(*) FROM shop.edges" + subject.hint) == [(8,)]

    @pytest.mark.parametrize(
        ("sql", "sqlstate"),
        [
            ("SELECT 1 / (id - 1) FROM shop.edges", "22012"),
            ("SELECT i + 1 FROM shop.edges", "22003"),
            ("SELECT (SELECT id FROM shop.users) FROM shop.edges", "21000"),
        ],
    )
    def test_an_error_has_postgresqls_code(self, connection, sql, sqlstate):
        """An engine that would not raise the error must decline the statement."""
        outcome = ask(connection, sql)
        assert outcome.sqlstate in (sqlstate, "0A000")
        assert connection.execute("SELECT count(*) FROM shop.edges").fetchall() == [(8,)]

    def test_masks_and_the_row_limit_hold(self, subject):
        with subject.server.connect("guarded") as connection:
            rows = connection.execute("SELECT id, phone FROM shop.users ORDER BY id" + subject.hint).fetchall()
            assert rows == [(number, None) for number in range(1, 51)]
            assert ask(connection, "SELECT ssn FROM shop.users" + subject.hint).sqlstate.startswith("42")
            hashed = ask(connection, "SELECT email FROM shop.users" + subject.hint)
            assert hashed.is_declined or (hashed.rows and "@" not in str(hashed.rows))

    def test_the_engine_is_told_who_asks(self, subject, mark):
        if subject.told is None:
            pytest.skip("an embedded engine has nobody to tell")
        sql = f"SELECT count(*) FROM shop.users WHERE name <> '{mark}' /* agent_id='planner' */"
        with subject.server.connect("shop", "marie") as connection:
            connection.execute(sql + subject.hint)
        told = eventually(lambda: subject.told(mark))
        assert "marie" in told
        assert "planner" in told

    def test_it_passes_its_health_check(self, subject):
        engine = subject.server.gateway.engines[subject.engine]
        engine.ping()
        assert engine.check()

    def test_the_server_starts_and_answers_while_it_is_down(self, subject, serve, shop_catalog):
        if subject.unreachable is None:
            pytest.skip("an embedded engine is always there")
        engines = [{**subject.unreachable(free_port()), "name": "gone"}, {"name": "local", "type": "duckdb"}]
        server = serve(shop_catalog, engines=engines)
        assert server.rows("SELECT count(*) FROM shop.edges") == [(8,)]
        with pytest.raises(EngineDown, match='engine "gone"'):
            server.gateway.engines["gone"].ping()
