"""The ClickHouse engine through a running gateway, against the real chdb."""

import os
import signal
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event

import psycopg
import pytest

from lakegate.engines import EngineSetup
from lakegate.engines.clickhouse import ClickHouse
from lakegate.engines.clickhouse.literals import quote
from lakegate.errors import LakegateError
from lakegate.lake.locations import AllowedLocations
from tests.answers.compare import ask
from tests.engines.conformance import ENDLESS, Conformance, Subject, differences, run_all
from tests.fixtures.gateway import running_gateway
from tests.fixtures.shop import GUARDS
from tests.waiting import eventually

TRAPS = Path(__file__).with_name("clickhouse_traps.sql").read_text().splitlines()[1:]
HINT = " /* engine_hint='columnar' */"


def engines(**options):
    return [{"name": "columnar", "type": "clickhouse", **options}, {"name": "local", "type": "duckdb"}]


@contextmanager
def shop_on_clickhouse(catalog, folder, **options):
    groups = [{"name": "shop"}, {"name": "guarded", "guards": GUARDS}]
    settings = {**catalog.config, "cache": {"results": False}, "engines": engines(**options), "groups": groups}
    with running_gateway(folder, settings) as server:
        yield server


def own_value(engine, sql):
    """What ClickHouse itself answers to its own SQL."""
    (block,) = engine.backend.blocks(sql, engine.settings, Event())
    return block[0][0].as_py()


def is_running(engine, mark):
    others = "SELECT count() FROM system.processes WHERE query_id <> queryID()"
    return own_value(engine, f"{others} AND position(query, '{mark}') > 0") > 0


@pytest.fixture(scope="module")
def subject(shop_catalog, tmp_path_factory):
    with shop_on_clickhouse(shop_catalog, tmp_path_factory.mktemp("server")) as server:
        engine = server.gateway.engines["columnar"]
        yield Subject(server, "columnar", 0.77, lambda mark: is_running(engine, mark), told=None, unreachable=None)


class TestChdb(Conformance):
    @pytest.mark.heavy
    def test_every_answer_is_postgresqls(self, subject, oracle, mark):
        super().test_every_answer_is_postgresqls(subject, oracle, mark)


def test_no_trap_is_fallen_into_or_declined(subject, oracle):
    outcomes = run_all(subject, oracle, TRAPS, "traps")
    assert differences(outcomes) == {}
    assert {sql: ours.message for sql, ours, _ in outcomes if ours.is_declined} == {}


@pytest.mark.parametrize(
    ("sql", "construct"),
    [
        ("SELECT ints FROM shop.edges", "a list, struct or map column"),
        ("SELECT d + 3000000 FROM shop.edges", "outside the years 1 to 9999"),
        ("SELECT wide * 1e20::numeric(21, 0) FROM shop.edges", "38 digits"),
        ("SELECT upper(s || 'ŉ') FROM shop.edges", "no single capital"),
        ("SELECT ('2023-02-3' || id % 1)::date FROM shop.edges", "unusual form"),
        ("SELECT (SELECT max(id) FROM shop.users u WHERE u.id < e.id) FROM shop.edges e", "anything but equality"),
        ("WITH t AS (SELECT id FROM shop.orders LIMIT 5) SELECT * FROM t JOIN t u USING (id)", "used twice"),
        ("SELECT CASE WHEN id > 9 THEN (SELECT min(1 / quantity) FROM shop.orders) END FROM shop.edges", "not count"),
    ],
)
def test_what_would_differ_is_declined(subject, sql, construct):
    with subject.server.connect() as connection:
        outcome = ask(connection, sql + HINT)
    assert outcome.is_declined
    assert construct in outcome.message


def test_a_statement_beyond_the_memory_limit_fails_alone(shop_catalog, tmp_path):
    with shop_on_clickhouse(shop_catalog, tmp_path, memory_limit="100MB") as server:
        with pytest.raises(psycopg.errors.OutOfMemory, match='engine "columnar"'):
            server.rows(
                "SELECT cardinality(array_agg(a.id * b.id)) FROM shop.orders a, shop.orders b, shop.users" + HINT
            )
        assert server.rows("SELECT count(*) FROM shop.edges" + HINT) == [(8,)]


@pytest.mark.heavy
def test_a_grouping_larger_than_the_memory_limit_spills(shop_catalog, tmp_path):
    keys = "SELECT a.id * 10000 + b.id, count(*) AS n FROM shop.orders a, shop.orders b GROUP BY 1"
    with shop_on_clickhouse(shop_catalog, tmp_path, memory_limit="300MB", spill_directory=tmp_path) as server:
        assert server.rows(f"SELECT count(*), max(n) FROM ({keys}) t" + HINT) == [(9_000_000, 1)]
        spills = "SELECT sum(value) FROM system.events WHERE event = 'ExternalAggregationWritePart'"
        assert own_value(server.gateway.engines["columnar"], spills) > 0
    assert not list(tmp_path.glob("lakegate-chdb-*"))


def test_a_crash_fails_its_statement_and_no_later_one(subject):
    engine = subject.server.gateway.engines["columnar"]
    with closing(subject.server.connect()) as connection:
        connection.pgconn.send_query(f"{ENDLESS} WHERE a.status <> 'doomed'{HINT}".encode())
        eventually(lambda: is_running(engine, "doomed"))
        os.kill(engine.backend._process.child.pid, signal.SIGKILL)
        eventually(lambda: connection.pgconn.consume_input() or not connection.pgconn.is_busy())
        assert b'engine "columnar" has stopped' in connection.pgconn.get_result().error_message
    assert subject.server.rows("SELECT count(*) FROM shop.edges" + HINT) == [(8,)]


def test_it_can_read_only_the_allowed_locations(tmp_path):
    inside, outside = tmp_path / "lake" / "a.txt", tmp_path / "b.txt"
    inside.parent.mkdir()
    for path in (inside, outside):
        path.write_text("content")
    setup = EngineSetup("columnar", ("lake",), AllowedLocations([str(inside.parent)]), 4)
    with closing(ClickHouse({}, setup)) as engine:
        if "not confined" in engine.check():
            pytest.skip("this system has no Landlock")
        assert own_value(engine, f"SELECT * FROM file({quote(str(inside))}, RawBLOB)") == b"content"
        with pytest.raises(LakegateError, match="CANNOT_OPEN_FILE"):
            own_value(engine, f"SELECT * FROM file({quote(str(outside))}, RawBLOB)")


def test_a_row_that_a_filter_hides_causes_no_error(shop_catalog, serve):
    """A NULL in ClickHouse still holds the value that it hides, and functions may be run on that."""
    guards = [{"type": "table_access", "row_filters": {"users": "id < 2 OR name = 'nobody'"}}]
    server = serve(shop_catalog, engines=engines(), guards=guards)
    for test in (
        "(id * 1000.0)::numeric(5, 1) = 1000",
        "1 / (id - 2) = -1",
        "repeat('x', (id - 1) * 10000000) = ''",
    ):
        assert server.rows(f"SELECT id FROM shop.users WHERE {test}" + HINT) == [(1,)], test
