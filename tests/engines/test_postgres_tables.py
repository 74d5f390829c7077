"""Tables mapped to real PostgreSQL: their names, types and guards, how they are browsed, and joins with the lake."""

import datetime as dt
import json
import subprocess
from contextlib import closing
from decimal import Decimal

import psycopg
import pytest

from lakegate.cli.check import run_checks
from lakegate.errors import ConfigError
from tests.answers.compare import ask
from tests.fixtures.gateway import running_gateway
from tests.servers import tools
from tests.servers.process import free_port
from tests.waiting import eventually

SCHEMA = """
CREATE TABLE accounts (id int PRIMARY KEY, name text NOT NULL, region char(2), ssn text, email varchar(60));
INSERT INTO accounts SELECT n, 'account ' || n, (ARRAY['eu', 'us'])[n % 2 + 1], 'ssn-' || n, n || '@example.com'
FROM generate_series(1, 20000) AS n;
COMMENT ON TABLE accounts IS 'Customers';
COMMENT ON COLUMN accounts.name IS 'As on the invoice';
CREATE SCHEMA more;
CREATE TYPE mood AS ENUM ('sad', 'happy');
CREATE DOMAIN price AS numeric(6, 2);
CREATE TABLE more."Odd ""one" (
    id int, mood mood, moods mood[], price price, amount numeric, net inet, code char(4), doc jsonb, span interval,
    ids uuid[], "a ""b" text COLLATE "en-x-icu", grid int[], exact numeric(5, 1)
);
INSERT INTO more."Odd ""one" VALUES
    (1, 'sad', '{happy,NULL}', 1.5, 2.25, '10.0.0.0/8', 'ab', '{"b":1, "a":2}', '1 mon 2 days 3s',
     '{}', 'a', '[0:1]={7,8}', 1),
    (2, NULL, NULL, NULL, 12345678901234567890, NULL, NULL, NULL, NULL, NULL, 'B', '{{1},{2}}', 'NaN');
CREATE TABLE more.events (day int, note text) PARTITION BY RANGE (day);
CREATE TABLE more.early PARTITION OF more.events FOR VALUES FROM (0) TO (10);
CREATE TABLE more.late PARTITION OF more.events FOR VALUES FROM (10) TO (5000);
INSERT INTO more.events SELECT n, repeat('x', 100) FROM generate_series(1, 4000) AS n;
CREATE SEQUENCE counter;
CREATE VIEW more.writing AS SELECT nextval('counter');
CREATE VIEW more.slow AS SELECT 1 AS id FROM pg_sleep(600);
ALTER TABLE accounts SET (autovacuum_enabled = false);  -- a vacuum would change the plans, and so the estimates
ANALYZE;
"""
TABLES = {"crm.accounts": "public.accounts", "more.*": "more.*"}
MASKS = {"accounts.email": "hash", "accounts.ssn": "exclude", "accounts.name": {"method": "partial", "keep": 2}}
GUARDS = {
    "open": [],
    "masked": [{"type": "pii_mask", "sensitive_columns": MASKS}],
    "filtered": [{"type": "table_access", "deny": ["more.*"], "row_filters": {"crm.accounts": "region = 'eu'"}}],
    "limited": [{"type": "row_limit", "max_rows": 3}],
    "costed": [{"type": "cost_estimate", "max_scanned_bytes": "100kB"}],
    "joined": [{"type": "cost_estimate", "max_scanned_bytes": "1GB", "max_cartesian_rows": 10**6}],
    "budgeted": [{"type": "budget", "max_scanned_bytes": "2MB"}],
    "approved": [{"type": "human_approval", "tables": ["crm.*"], "timeout": 0}],
}
ODD = 'more."Odd ""one"'


@pytest.fixture(scope="module")
def source(postgres):
    database = postgres.create_database()
    with postgres.connect(database) as connection:
        connection.execute(SCHEMA)
        yield connection


def engines(source, tables=TABLES, port=None, **options):
    url = f"postgresql://postgres@127.0.0.1:{port or source.info.port}/{source.info.dbname}"
    return [
        {"name": "local", "type": "duckdb"},
        {"name": "ops", "type": "postgres", "url": url, "tables": tables, **options},
    ]


@pytest.fixture(scope="module")
def server(source, shop_catalog, tmp_path_factory):
    groups = [{"name": name, "guards": guards} for name, guards in GUARDS.items()]
    groups += [{"name": "lake", "engines": ["local"]}, {"name": "remote", "engines": ["ops"]}]
    settings = {"engines": engines(source, max_transfer_size="300kB"), "groups": groups, "cache": {"max_staleness": 0}}
    with running_gateway(tmp_path_factory.mktemp("server"), {**shop_catalog.config, **settings}) as server:
        yield server


def refusal(server, sql, group=None):
    with server.connect(group) as connection:
        outcome = ask(connection, sql)
    return f"{outcome.sqlstate} {outcome.message}"


def explain(server, sql, group=None):
    ((report,),) = server.rows(f"EXPLAIN (FORMAT JSON) {sql}", database=group)
    return json.loads(report) if isinstance(report, str) else report


def is_at_work(source, text):
    sql = "SELECT FROM pg_stat_activity WHERE application_name = 'lakegate' AND wait_event = 'PgSleep' AND query ~ %s"
    return source.execute(sql, [text]).rowcount > 0


def test_a_statement_on_mapped_tables_runs_in_postgresql_and_is_never_cached(server, source):
    sql = "SELECT max(note) AS newest FROM more.events WHERE day = 1"
    assert server.rows(sql) == [("x" * 100,)]
    source.execute("UPDATE more.events SET note = 'changed' WHERE day = 1")
    assert server.rows(sql) == [("changed",)]
    recorded = "SELECT engine, cached, scanned_bytes > 0 FROM lakegate.queries WHERE sql = %s"
    assert eventually(lambda: server.rows(recorded, [sql])[1:]) == [("ops", False, True)]


def test_a_join_with_the_lake_fetches_only_what_it_needs(server):
    sql = "SELECT a.name, count(*) FROM crm.accounts a JOIN shop.orders o ON o.user_id = a.id WHERE a.id = 2 GROUP BY 1"
    ((orders,),) = server.rows("SELECT count(*) FROM shop.orders WHERE user_id = 2")
    assert server.rows(sql) == [("account 2", orders)]
    assert server.rows("SELECT count(*) FROM crm.accounts, shop.edges") == [(160_000,)]
    too_much = refusal(server, "SELECT max(a.name || a.ssn) FROM crm.accounts a JOIN shop.edges e USING (id)")
    assert too_much.startswith("54000")
    assert "max_transfer_size" in too_much
    assert "no embedded engine" in refusal(server, sql, "remote")


def test_what_postgresql_declines_runs_in_the_embedded_engine(server):
    sql = "SELECT to_char(id, '000') FROM crm.accounts WHERE id = 7"
    assert server.rows(sql) == [(" 007",)]
    assert explain(server, sql)["route"]["engine"] == "local"
    assert refusal(server, sql, "remote").startswith("0A000")


@pytest.mark.parametrize("engine", ["ops", "local"])
@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("id IN (1, 2.5, NULL, 3) OR name LIKE 'account 1999_' AND id > 19998", [1, 3, 19999]),
        ("id < 4 AND region = 'eu'", [2]),
        ("id < 4 AND region = 'eu '::text", []),
        ("id < 3 AND region < 'eu '::text AND email IS NOT NULL", [2]),
        ("id = NULL OR name = 'it''s\\'", []),
    ],
)
def test_tests_that_are_pushed_down_lose_no_row(server, engine, condition, ids):
    sql = f"SELECT id FROM crm.accounts WHERE {condition} ORDER BY 1 /* engine_hint='{engine}' */"
    assert server.rows(sql) == [(each,) for each in ids]


@pytest.mark.parametrize("engine", ["ops", "local"])
def test_types(server, engine):
    with server.connect() as connection:
        connection.execute(f"SET engine_hint = '{engine}'")
        outcome = ask(connection, f"SELECT *, grid[1] FROM {ODD} WHERE id = 1")
        values = ("1", "sad", "{happy,NULL}", "1.50", "2.25", "10.0.0.0/8", "ab  ", '{"a": 2, "b": 1}')
        assert outcome.rows == [(*values, "1 mon 2 days 00:00:03", "{}", "a", "{7,8}", "1.0", "7")]
        assert [oid for _, oid in outcome.columns[1:7]] == [25, 1009, 1700, 1700, 25, 1042]
        assert ask(connection, f'SELECT min("a ""b") FROM {ODD}').rows == [("B",)]
        for column, why in (("amount", "15 whole digits"), ("grid", "dimension"), ("exact", "never NaN")):
            assert why in ask(connection, f"SELECT {column} FROM {ODD}").message


def test_names(server):
    assert server.rows("SELECT count(*) FROM open.crm.accounts") == [(20_000,)]
    with server.connect(options="-c search_path=shop,crm") as connection:
        assert connection.execute("SELECT name FROM accounts WHERE id = %s", [5]).fetchall() == [("account 5",)]
    assert 'Did you mean "crm.accounts"' in refusal(server, "SELECT * FROM crm.acounts")
    assert refusal(server, "SELECT 1 FROM crm.accounts FOR VERSION AS OF 1").startswith("0A000")
    assert refusal(server, "SELECT * FROM more.early").startswith("42P01")
    assert refusal(server, "SELECT * FROM crm.accounts", "lake").startswith("42P01")


def test_nothing_is_written(server, source):
    assert refusal(server, "DELETE FROM crm.accounts").startswith("42809")
    assert refusal(server, "SELECT * FROM more.writing").startswith("25006")
    assert source.execute("SELECT is_called FROM counter").fetchall() == [(False,)]


def test_changes_in_postgresql_are_followed(server, source):
    listed = "SELECT column_name, numeric_scale FROM information_schema.columns WHERE table_name = 'new' ORDER BY 1"
    assert server.rows(listed) == []
    source.execute("CREATE TABLE more.new AS SELECT 1.25::numeric(5, 2) AS a")
    assert server.rows("SELECT * FROM more.new") == [(Decimal("1.25"),)]
    source.execute("ALTER TABLE more.new ALTER a TYPE numeric(5, 1), ADD b date DEFAULT '2024-01-02'")
    assert server.rows("SELECT * FROM more.new") == [(Decimal("1.3"), dt.date(2024, 1, 2))]
    assert server.rows(listed) == [("a", 1), ("b", None)]
    source.execute("DROP TABLE more.new")
    assert refusal(server, "SELECT * FROM more.new").startswith("42P01")
    assert server.rows(listed) == []


def test_psql_lists_and_describes_them(server):
    def psql(group, *commands):
        arguments = [tools.postgres_program("psql"), "-XAt", server.url(group), *(f"-c{each}" for each in commands)]
        return subprocess.run(arguments, capture_output=True, text=True, check=False).stdout

    assert "crm|accounts|table" in psql("open", r"\dt+ crm.*")
    assert "|Customers" in psql("open", r"\dt+ crm.*")
    assert "name|text||not null||extended|||As on the invoice" in psql("open", r"\d+ crm.accounts")
    assert "email|character varying(60)" in psql("open", r"\d crm.accounts")
    assert "ssn" not in psql("masked", r"\d crm.accounts")
    schemas = "SELECT DISTINCT table_schema FROM information_schema.tables WHERE table_schema ~ 'crm|more' ORDER BY 1"
    assert [psql(group, schemas).split() for group in ("open", "filtered", "lake")] == [["crm", "more"], ["crm"], []]
    assert server.rows("SELECT reltuples FROM pg_class WHERE relname = 'accounts'") == [(20_000,)]


def test_masks(server):
    assert server.rows("SELECT name FROM crm.accounts WHERE id = 12", database="masked") == [("****12",)]
    ((_, _, _, email),) = server.rows("SELECT * FROM crm.accounts WHERE id = 12", database="masked")
    assert len(email) == 64
    assert server.rows("SELECT id FROM crm.accounts WHERE name = 'account 12'", database="masked") == []
    assert refusal(server, "SELECT ssn FROM crm.accounts", "masked").startswith("42703")
    assert "hashed column" in explain(server, "SELECT email FROM crm.accounts", "masked")["route"]["barred"]["ops"]


def test_a_mask_follows_a_rename_and_a_misspelt_one_stops_start_up(serve, source, shop_catalog):
    def start(rule, **options):
        guards = [{"type": "pii_mask", "sensitive_columns": {rule: "null_out"}}]
        settings = {"engines": engines(source, **options), "guards": guards, "cache": {"max_staleness": 0}}
        server = serve(shop_catalog, **settings)
        server.gateway.access.require_fit(server.gateway.lake)
        return server

    source.execute("CREATE TABLE more.cards AS SELECT 'secret' AS number")
    server = start("cards.number")
    source.execute("ALTER TABLE more.cards RENAME number TO pan; ALTER TABLE more.cards RENAME TO wallet")
    assert server.rows("SELECT pan FROM more.wallet") == [(None,)]
    with pytest.raises(ConfigError, match=r'Did you mean "accounts\.ssn"'):
        start("accounts.snn")
    start("*.pan", port=free_port())
    with pytest.raises(ConfigError, match="matches no column"):
        start("users.snn", port=free_port())


@pytest.mark.parametrize("engine", ["ops", "local"])
def test_table_access(server, engine):
    hint = f" /* engine_hint='{engine}' */"
    assert server.rows("SELECT id FROM crm.accounts WHERE id < 6" + hint, database="filtered") == [(2,), (4,)]
    # The hidden row 3 would divide by zero.
    assert server.rows("SELECT id FROM crm.accounts WHERE 1 / (id - 3) = 1" + hint, database="filtered") == [(4,)]
    assert refusal(server, "SELECT 1 FROM more.events" + hint, "filtered").startswith("42501")


@pytest.mark.parametrize(("group", "condition"), [("open", "id = 8"), ("filtered", "id IN (8, 10)")])
def test_postgresql_can_use_its_index(server, source, group, condition):
    sql = explain(server, f"SELECT name FROM crm.accounts WHERE {condition}", group)["sql"]
    assert "accounts_pkey" in str(source.execute(f"EXPLAIN {sql}".encode()).fetchall())


def test_row_limit(server):
    with server.connect("limited") as connection:
        notices = []
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        assert connection.execute("SELECT id FROM crm.accounts ORDER BY 1").fetchall() == [(1,), (2,), (3,)]
    assert "max_rows = 3" in notices[0]


def test_the_estimate_is_the_pages_that_postgresql_would_read(server, source):
    ((size,),) = source.execute("SELECT pg_relation_size('accounts')")
    (scan,) = explain(server, "SELECT ssn FROM crm.accounts")["scans"]
    assert scan == {"table": "crm.accounts", "engine": "ops", "rows": 20_000, "bytes": size, "columns": ["ssn"]}
    for cheap in ("crm.accounts WHERE id = 7", "crm.accounts LIMIT 1", "more.events WHERE day = 7"):
        assert len(server.rows(f"SELECT * FROM {cheap}", database="costed")) == 1
    assert "on id, by which it is indexed" in refusal(server, "SELECT 1 FROM crm.accounts WHERE ssn = ''", "costed")
    assert "cartesian" in refusal(server, "SELECT count(*) FROM crm.accounts, shop.orders", "joined")


def test_budget_and_approval(server):
    assert server.rows("SELECT count(*) FROM crm.accounts", database="budgeted") == [(20_000,)]
    assert refusal(server, "SELECT count(*) FROM crm.accounts", "budgeted").startswith("53400")
    assert "it uses crm.accounts" in refusal(server, "SELECT 1 FROM crm.accounts", "approved")


def test_explain_fetches_nothing_and_a_cancel_stops_a_fetch(server, source):
    sql = "SELECT 1 FROM more.slow JOIN shop.edges USING (id)"
    assert "Scan more.slow: mapped to engine ops" in str(server.rows(f"EXPLAIN {sql}"))
    with closing(server.connect()) as connection:
        connection.pgconn.send_query(sql.encode())
        eventually(lambda: is_at_work(source, "slow"))
        connection.cancel_safe()
        eventually(lambda: connection.pgconn.consume_input() or not connection.pgconn.is_busy())
        assert connection.pgconn.get_result().error_field(psycopg.pq.DiagnosticField.SQLSTATE) == b"57014"
    eventually(lambda: not is_at_work(source, "slow"))


def test_a_name_that_is_also_in_the_lake_is_an_error(serve, source, shop_catalog, tmp_path, capsys):
    settings = {"engines": engines(source, {"shop.users": "public.accounts", "crm.gone": "public.gone"})}
    server = serve(shop_catalog, **settings)
    message = 'relation "shop.users" is ambiguous: it is mapped to engine "ops" and in the lake'
    assert message in refusal(server, "SELECT 1 FROM shop.users")
    assert message in refusal(server, "SELECT attname FROM pg_attribute WHERE attrelid = 'shop.users'::regclass")
    assert "does not have" in refusal(server, "SELECT 1 FROM crm.gone")
    (config := tmp_path / "lakegate.yaml").write_text(json.dumps({**shop_catalog.config, **settings}))
    assert run_checks(config, as_json=True) == 1
    failures = [each["detail"] for each in json.loads(capsys.readouterr().out)["checks"] if not each["ok"]]
    assert failures == ['engine "ops" has nothing that its user may read at public.gone', message]


def test_the_lake_is_read_and_browsed_while_postgresql_is_down(serve, source, shop_catalog):
    server = serve(shop_catalog, engines=engines(source, TABLES | {"shop.*": "more.*"}, free_port()))
    with server.connect() as connection:
        notices = []
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        assert connection.execute("SELECT count(*) FROM shop.edges").fetchall() == [(8,)]
    assert notices == ['engine "ops" cannot be reached, so it is not known whether it also has a table shop.edges']
    assert server.rows("SELECT count(*) FROM information_schema.columns WHERE table_name = 'edges'") == [(17,)]
    for name in ("crm.accounts", "more.events"):
        assert refusal(server, f"SELECT 1 FROM {name}").startswith('58000 ERROR:  engine "ops" cannot be reached')
