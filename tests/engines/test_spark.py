"""The Spark engine through a running gateway, against real Spark."""

import datetime as dt
import re
import ssl
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psycopg
import pyarrow as pa
import pytest
import trustme
from pyiceberg.types import LongType, StringType

from lakegate.engines import EngineSetup
from lakegate.engines.spark import Spark
from lakegate.engines.spark.operation import Operation
from lakegate.errors import EngineDown, Unsupported
from tests.answers.compare import ask
from tests.engines import conformance
from tests.engines.conformance import Conformance, Subject
from tests.fixtures import shop
from tests.fixtures.gateway import running_gateway
from tests.servers.process import HOST
from tests.servers.spark import spark_server
from tests.servers.tunnel import tunnel
from tests.waiting import eventually

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1800)]

TRAPS = [Path(__file__).with_name(f"{name}_traps.sql") for name in ("spark", "trino")]
CONTRARY_SETTINGS = {
    "spark.sql.ansi.enabled": "false",
    "spark.sql.session.timeZone": "Asia/Tokyo",
    "spark.sql.parser.escapedStringLiterals": "true",
    "spark.sql.timestampType": "TIMESTAMP_NTZ",
    "spark.sql.orderByOrdinal": "false",
    "spark.connect.execute.reattachable.senderMaxStreamDuration": "1s",
}


@pytest.fixture(scope="module")
def spark(postgres, s3):
    """Its own settings would change our answers, and it ends each stream after a second."""
    with spark_server(postgres, s3=s3, settings=CONTRARY_SETTINGS) as server:
        yield server


def entry(spark, **changes):
    return {"url": spark.url, "token": spark.token, "catalogs": {"lake": "lake"}, **changes}


@pytest.fixture(scope="module")
def server(spark, tmp_path_factory):
    """Spark opens no table that has a time column, so here `edges` lacks `t`, which is the time of `ts`."""
    tables = shop.tables()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shop, "tables", lambda: tables | {"edges": tables["edges"].drop_columns("t")})
        shop.fill_lake(spark.catalog())
    settings = {
        "catalogs": {"lake": spark.catalog_properties},
        "cache": {"results": False, "max_staleness": 0},
        "routing": {"trials": {"enabled": False}},
        "engines": [{"name": "big", "type": "spark", **entry(spark)}, {"name": "local", "type": "duckdb"}],
        "groups": [{"name": "shop"}, {"name": "guarded", "guards": shop.GUARDS}],
    }
    with running_gateway(tmp_path_factory.mktemp("server"), settings) as server:
        yield server


def operations(spark, text):
    started = spark.events("SparkListenerConnectOperationStarted")
    return [event for event in started if text in event["statementText"]]


def is_running(spark, text):
    tags = [event["jobTag"] for event in operations(spark, text)]
    jobs = [job["Properties"].get("spark.job.tags", "") for job in spark.events("SparkListenerJobStart")]
    return any(tag in job for tag in tags for job in jobs) and spark.is_running_a_task()


class TestConformance(Conformance):
    @pytest.fixture
    def subject(self, server, spark, monkeypatch):
        columns = ", ".join("ts::time AS t" if name == "t" else name for name in shop.tables()["edges"].column_names)

        def with_times(connection, sql):
            if connection.info.port == server.postgres.port and re.search(r"\bt\b|(?<!\()\*|TABLE ", sql):
                sql = sql.replace("TABLE shop.edges", "SELECT * FROM shop.edges")
                edges = f"(SELECT {columns} FROM shop.edges)"
                sql = re.sub(r"\bshop\.edges\b(?!\.)( AS | [a-z])?", lambda it: edges + (it[1] or " edges"), sql)
            return ask(connection, sql)

        monkeypatch.setattr(conformance, "ask", with_times)
        return Subject(
            server,
            "big",
            least_share=0.8,
            is_running=lambda text: is_running(spark, text),
            told=lambda text: " ".join(tag for each in operations(spark, text) for tag in each["sparkSessionTags"]),
            unreachable=lambda port: {"type": "spark", **entry(spark, url=f"sc://{HOST}:{port}")},
            traps=tuple(line for file in TRAPS for line in file.read_text().splitlines()[1:]),
        )

    @pytest.mark.skip(reason="Spark Connect gathers all of a task's rows before it sends any")
    def test_a_result_too_large_to_hold_begins_at_once(self): ...


def on_both(server, sql):
    """The rows that Spark gives, which must be the very ones that DuckDB gives."""
    with server.connect() as connection:
        remote, local = (ask(connection, f"{sql} /* engine_hint='{name}' */") for name in ("big", "local"))
    assert remote == local
    assert remote.sqlstate is None
    return remote.rows


def create(spark, name, columns):
    rows = pa.table(columns)
    table = spark.catalog().create_table(name, rows.schema)
    table.append(rows)
    return table


def test_every_type_is_read(server):
    assert len(on_both(server, "SELECT *, ts::time, ARRAY[ts - tz::timestamp] FROM shop.edges ORDER BY id")) == 8


def test_structs_maps_and_awkward_names(server, spark):
    columns = {
        "a `b` ${java.version}": [1, 2],
        "twin": [{"x": 1, "y": ["p"]}, None],
        "Twin": pa.array([[(9, "z"), (1, None)], None], pa.map_(pa.int32(), pa.string())),
        "a.b": [[{"x": 1.5}, None], []],
    }
    spark.catalog().create_namespace(("shop", "inner"))
    create(spark, ("shop", "inner", "Odd`one"), columns)
    table = '"shop.inner"."Odd`one"'
    assert len(on_both(server, f'SELECT *, (twin).y, "Twin"[9], "Twin"[5] FROM {table} ORDER BY 1')) == 2
    assert on_both(server, f'SELECT (p).x FROM {table}, unnest("a.b") AS u(p) ORDER BY 1') == [("1.5",), (None,)]


def test_a_table_with_a_time_column_goes_to_the_next_engine(server, spark):
    create(spark, "shop.shifts", {"id": [1], "starts": [dt.time(9)]})
    with pytest.raises(Exception, match="does not support time"):  # once it does, the engine need not decline
        spark.query("SELECT id FROM shop.shifts")
    assert server.rows("SELECT id FROM shop.shifts") == [(1,)]


def test_commits_and_renames_between_statements(server, spark):
    first = pa.table({"a": pa.array([1], pa.int32()), "b": ["x"], "s": [{"p": 1}]})
    table = spark.catalog().create_table("shop.changing", first.schema)
    query = "SELECT a, b FROM shop.changing"
    assert on_both(server, query) == []
    table.append(first)
    before = table.current_snapshot().snapshot_id
    assert on_both(server, query) == [("1", "x")]
    table.append(first)
    assert on_both(server, query) == [("1", "x")] * 2

    for old, new in (("a", "spare"), ("b", "a"), ("spare", "b")):
        table.update_schema().rename_column(old, new).commit()
    table.update_schema().update_column("b", LongType()).add_column("c", StringType()).commit()
    assert on_both(server, "SELECT a, b, c FROM shop.changing") == [("x", "1", None)] * 2
    assert on_both(server, f"{query} FOR VERSION AS OF {before}") == [("1", "x")]
    table.update_schema().add_column(("s", "q"), StringType()).commit()
    assert on_both(server, "SELECT (s).p, (s).q FROM shop.changing") == [("1", None)] * 2


@pytest.mark.parametrize("version", [2, 3])
def test_rows_that_spark_deleted_stay_deleted_through_its_maintenance(server, spark, version):
    name, settings = f"shop.deleted{version}", f"'format-version' = {version}, 'write.delete.mode' = 'merge-on-read'"
    spark.query(f"CREATE TABLE {name} USING iceberg TBLPROPERTIES ({settings}) AS SELECT id FROM range(10)")
    spark.query(f"DELETE FROM {name} WHERE id % 2 = 0")
    assert spark.query(f"SELECT count(*) FROM {name}.delete_files") == [(1,)]
    assert on_both(server, f"SELECT count(*), sum(id) FROM {name}") == [("5", "25")]
    spark.query(f"CALL system.rewrite_data_files(table => '{name}', options => map('rewrite-all', 'true'))")
    assert on_both(server, f"SELECT count(*), sum(id) FROM {name}") == [("5", "25")]


@pytest.fixture(scope="module")
def parted(server, spark):
    """A file for each row, in partitions, so that Iceberg decides by itself which rows a filter keeps."""
    rows = pa.table(
        {
            "id": [1, 2, 3, 4],
            "p": ["ab", "b", "😀", None],
            "f": [float("nan"), -0.0, 1.0, None],
            "u": pa.array([uuid.UUID(int=number << 126).bytes for number in range(4)], pa.uuid()),
            "ts": [dt.datetime(year, 3, 1) for year in (1000, 1582, 1969, 2024)],
            "d": [dt.date(year, 3, 1) for year in (1000, 1582, 1969, 2024)],
        }
    )
    table = spark.catalog().create_table("shop.parted", rows.schema)
    table.update_spec().add_identity("p").commit()
    table.append(rows)


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("p <> 'b' OR p = 'c'", "13"),
        ("p NOT IN ('b', 'c') OR p = 'c'", "13"),
        ("p NOT LIKE 'a%' OR p = 'c'", "23"),
        ("p < 'b' OR p = 'c'", "1"),
        ("p IS DISTINCT FROM 'b'", "134"),
        ("p > '\uffff'", "3"),
        ("f > 5", "1"),
        ("f = 0", "2"),
        ("u > '40000000-0000-0000-0000-000000000000'", "34"),
        ("ts = '1000-03-01' OR ts >= '2024-03-01'", "14"),
        ("d IN ('1000-03-01', '1582-03-01')", "12"),
    ],
)
def test_files_are_skipped_only_if_they_hold_no_match(server, parted, condition, kept):
    sql = f"SELECT id, ts, d FROM shop.parted WHERE {condition} ORDER BY id /* engine_hint='big' */"
    assert [(number, ts.date() == d) for number, ts, d in server.rows(sql)] == [(int(each), True) for each in kept]


def engine(spark, **changes):
    return closing(Spark(entry(spark, **changes), EngineSetup("big", ("lake",), None, 2)))


def values(engine, sql):
    return [value for batch in Operation(engine.client, {}).batches(sql) for value in batch[0].to_pylist()]


@pytest.mark.parametrize(
    ("table", "condition", "pushed"),
    [
        ("orders", "id = 7", "id = 7"),
        ("orders", "user_id = ANY ('{1, 2}')", "user_id IN (1, 2)"),
        ("orders", "total > 1.5", "total > 1.5"),
        ("orders", "status LIKE 'p%'", "status LIKE 'p%'"),
        ("orders", "placed_at >= now() - interval '1 day'", "placed_at >= "),
        ("orders", "placed_on < date '2024-01-01' + interval '1 month'", "placed_on < "),
        ("edges", "ts > '2024-01-01'", "ts > "),
    ],
)
def test_iceberg_is_given_the_filter(server, spark, table, condition, pushed):
    plan = server.rows(f"EXPLAIN SELECT count(*) FROM shop.{table} WHERE {condition} /* engine_hint='big' */")
    (sql,) = re.findall(r"SELECT .*VERSION AS OF.*", " ".join(line.strip() for (line,) in plan))
    with engine(spark) as big:
        (physical,) = values(big, f"EXPLAIN {sql}")
    assert pushed in physical.partition("filters=")[2]


@pytest.mark.parametrize("how", ["expires", "is lost in a restart"])
def test_a_session_that_ends_is_replaced_with_our_settings(spark, how):
    with engine(spark) as big:
        for use in (big.ping, lambda: values(big, "SELECT 1")):
            session = big.client.session()
            big.client.release(session, 60)
            if how != "expires":  # a server that has restarted is one that never heard of the session
                big.client._session = session = replace(session, id=str(uuid.uuid4()))
            use()
            assert big.client.session().id != session.id
            assert values(big, "SELECT current_timezone()") == ["UTC"]


def test_session_properties_are_sent(spark):
    with engine(spark, session_properties={"spark.sql.adaptive.enabled": True}) as big:
        assert "AdaptiveSparkPlan" in values(big, "EXPLAIN SELECT DISTINCT id % 2 FROM range(9)")[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"token": "hunter2"}, "refused lakegate's login"),
        ({"token": None}, "refused lakegate's login"),
        ({"tls": True}, "cannot be reached"),
        ({"catalogs": {"lake": "missing"}}, 'no catalog "missing"'),
        ({"session_properties": {"spark.sql.shuffle.partitions": "many"}}, "spark.sql.shuffle.partitions"),
    ],
)
def test_check_names_what_is_wrong(spark, changes, message):
    with engine(spark, **changes) as big, pytest.raises(EngineDown, match=message) as caught:
        big.check()
    assert "hunter2" not in str(caught.value)


def test_tls_is_verified_both_ways(spark, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(HOST).configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    authority.issue_cert("client.invalid").private_key_and_cert_chain_pem.write_to_path(ours := tmp_path / "ours.pem")
    with tunnel(spark.port, context) as proxy:
        login = {"url": f"sc://{HOST}:{proxy.port}", "tls": True, "ca_file": ca_file, "client_certificate": ours}
        with engine(spark, **login) as big:
            assert big.check().startswith("Spark 4.1")
        for change, message in [
            ({"ca_file": None}, "not trusted"),
            ({"url": f"sc://localhost:{proxy.port}"}, "not trusted"),
            ({"client_certificate": None}, "cannot be reached"),
        ]:
            with engine(spark, **login | change) as big, pytest.raises(EngineDown, match=message):
                big.check()


MANY_ROWS = "SELECT id, repeat('x', 200) FROM range(0, 200000, 1, 8)"


def test_a_broken_connection_loses_and_repeats_no_row(spark):
    with tunnel(spark.port) as proxy, engine(spark, url=f"sc://{HOST}:{proxy.port}") as big:
        numbers = []
        for at, batch in enumerate(Operation(big.client, {}).batches(MANY_ROWS)):
            assert batch.nbytes < 5_000_000
            numbers += batch[0].to_pylist()
            if at in (0, 5):
                proxy.cut()
    assert numbers == list(range(200_000))


def test_a_server_that_falls_silent_is_down(spark):
    with tunnel(spark.port) as proxy, engine(spark, url=f"sc://{HOST}:{proxy.port}", request_timeout=3) as big:
        big.ping()
        proxy.is_silent = True
        with pytest.raises(EngineDown, match="did not answer in time"):
            values(big, "SELECT 1")


def test_a_row_too_large_for_a_message_is_declined(spark):
    with engine(spark) as big:
        assert len(values(big, "SELECT repeat('x', 10000000) FROM range(1)")[0]) == 10_000_000
        with pytest.raises(Unsupported, match="too large"):
            values(big, "SELECT repeat('x', int(140000000 + id)) FROM range(1)")


def test_a_statement_cancelled_in_spark_is_not_tried_elsewhere(server, spark):
    mark = uuid.uuid4().hex
    with closing(server.connect()) as connection:
        connection.pgconn.send_query(
            f"{conformance.ENDLESS} WHERE a.status <> '{mark}' /* engine_hint='big' */".encode()
        )
        eventually(lambda: is_running(spark, mark))
        client = server.gateway.engines["big"].product_client
        client.call("Interrupt", client.session(), interrupt_type="INTERRUPT_TYPE_TAG", operation_tag="user=tester")
        eventually(lambda: connection.pgconn.consume_input() or not connection.pgconn.is_busy())
        assert connection.pgconn.get_result().error_field(psycopg.pq.DiagnosticField.SQLSTATE) == b"57014"
