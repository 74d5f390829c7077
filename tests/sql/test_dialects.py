"""Groups that take another dialect. Real DuckDB is the oracle for its own, and tests/fronts has MariaDB and Trino."""

import datetime as dt
from decimal import Decimal

import duckdb
import psycopg
import pytest

from lakegate.sql.dialects import Dialect, parse_in_dialect
from tests.fixtures.gateway import running_gateway
from tests.fixtures.shop import GUARDS, tables

DIALECTS = ["trino", "duckdb", "spark", "snowflake", "mysql"]
DUCKDB_EXPRESSIONS = r"""7 / 2; -7 // 2; id / 4; round(id / 4, 1); round(id / 2); 2 ** 3; greatest(i, 1)
    concat(s, NULL, id)
    date_diff('day', ts, DATE '2025-01-01'); date_diff('month', ts, DATE '2025-01-01')
    date_diff('year', d, ts + INTERVAL 2 DAY)
    date_diff('hour', ts, TIMESTAMP '2025-01-01 00:10:00'); date_diff('week', d, DATE '2025-01-01')
    dayofweek(d); week(d)
    date_add(ts, INTERVAL 1 MONTH); ts + INTERVAL (id) DAY; date_trunc('quarter', ts)
    strftime(ts, '%Y-%m-%dT%H:%M %a %B')
    strptime('03/02/2024', '%d/%m/%Y'); year(d) / 2; month(d); second(ts); extract(second FROM ts)
    epoch(ts); last_day(d)
    substring(s, -2); substring(s, 0, 2); len(s); contains(s, 'a'); s LIKE '%\'; s ~ 'a'; regexp_matches(s, '\ba\b')
    regexp_extract(s, '(a)(.)', 2); regexp_replace(s, '[a-z]', '-'); string_split(s, ' '); ints[1]; ints[-1]
    if(b, 1, 2)
    ifnull(i, 0); try_cast(s AS INT); try_cast(big AS INT); try_cast(n::VARCHAR AS DOUBLE); n::INT; log(100); ID"""
DUCKDB_QUERIES = [
    *(
        f"SELECT {expression} FROM shop.edges ORDER BY id"
        for line in DUCKDB_EXPRESSIONS.splitlines()
        for expression in line.split("; ")
    ),
    "SELECT status, count(), count_if(quantity > 5), median(id), arg_max(id, id % 3001) FROM shop.orders "
    "GROUP BY ALL ORDER BY ALL",
    "SELECT any_value(status), quantile_cont(id, 0.5), string_agg(id::VARCHAR, ',' ORDER BY id) FROM shop.orders "
    "WHERE status = 'paid'",
    "SELECT user_id, id FROM shop.orders QUALIFY row_number() OVER (PARTITION BY user_id ORDER BY id DESC) = 1 "
    "ORDER BY id LIMIT 5",
    "SELECT id AS n FROM shop.orders QUALIFY rank() OVER (ORDER BY total DESC NULLS LAST, id) < 9 ORDER BY n LIMIT 3",
    "SELECT i FROM shop.edges ORDER BY i DESC",
    "FROM shop.edges SELECT count(*)",
]
ANSWERS = [
    ("trino", "7 / 2, greatest(1, NULL), concat('a', NULL), cardinality(ARRAY[1, 2])", (3, None, None, 2)),
    ("trino", "date_diff('day', TIMESTAMP '2024-01-01 01:00:00', TIMESTAMP '2024-01-02 23:00:00')", (1,)),
    ("trino", "date_diff('month', DATE '2024-01-20', DATE '2024-03-10'), day_of_week(DATE '2024-03-10')", (1, 7)),
    ("trino", "extract(dow FROM DATE '2024-03-10'), regexp_replace('abab', '(a)', '$1$1')", (7, "aabaab")),
    ("trino", "date_format(date_add('day', 2, DATE '2024-02-28'), '%Y-%m-%d %H:%i')", ("2024-03-01 00:00",)),
    ("trino", "sum(x) FROM shop.edges CROSS JOIN UNNEST(ints) AS u(x)", (14,)),
    ("spark", '7 / 2, 7 div 2, 1 / 0, cast(2.7 AS int), "text", array(5, 6)[0]', (3.5, 3, None, 2, "text", 5)),
    ("spark", "datediff('2024-03-01', '2024-02-01'), date_add('2024-02-28', 2)", (29, dt.date(2024, 3, 1))),
    ("spark", "dayofweek('2024-03-10'), date_format('2024-03-10', 'yyyy/MM/dd')", (1, "2024/03/10")),
    ("spark", "trunc(DATE '2024-03-10', 'MM'), size(split('a,b', ','))", (dt.date(2024, 3, 1), 2)),
    ("spark", "sum(x) FROM shop.edges LATERAL VIEW explode(`ints`) e AS x", (14,)),
    ("spark", "i FROM shop.edges ORDER BY i LIMIT 1", (None,)),
    ("snowflake", "7 / 2, iff(1 > 2, 'a', 'b'), div0(1, 0), decode(2, 1, 'a', 2, 'b')", (3.5, "b", 0, "b")),
    ("snowflake", "decode(NULL, 1, 'a', NULL, 'b'), decode(3, 1, 'a', 'c'), decode('x', 'y', 1)", ("b", "c", None)),
    ("snowflake", "datediff(year, '2023-12-31'::date, '2024-01-01'::date), 'abc' RLIKE 'b'", (1, False)),
    ("snowflake", "to_date(dateadd(month, 1, '2024-01-31'::date))", (dt.date(2024, 2, 29),)),
    ("snowflake", 'TOP 1 "ID" FROM "SHOP"."EDGES" ORDER BY id DESC', (8,)),
    (
        "mysql",
        "7 / 2, length('é'), char_length('é'), cast(123 AS char), substring('abc', -2)",
        (3.5, 2, 1, "123", "bc"),
    ),
    ("mysql", "timestampdiff(month, '2024-01-20', '2024-03-10'), dayofweek('2024-03-10')", (1, 1)),
    ("mysql", "date_format(date_sub('2024-03-01', INTERVAL 1 DAY), '%Y-%m-%d')", ("2024-02-29",)),
    ("mysql", "`id` FROM shop.edges ORDER BY id LIMIT 2, 1", (3,)),
    ("mysql", "group_concat(id ORDER BY id SEPARATOR ';') FROM shop.edges WHERE id < 3", ("1;2",)),
    ("mysql", "status, count(*) FROM shop.orders GROUP BY status WITH ROLLUP ORDER BY 2 DESC LIMIT 1", (None, 3000)),
]


@pytest.fixture(scope="module")
def server(shop_catalog, tmp_path_factory):
    groups = [{"name": each, "dialect": each} for each in DIALECTS]
    groups += [{"name": f"guarded_{each}", "dialect": each, "guards": GUARDS} for each in ["postgres", *DIALECTS]]
    with running_gateway(tmp_path_factory.mktemp("server"), {**shop_catalog.config, "groups": groups}) as running:
        yield running


@pytest.fixture(scope="module")
def real_duckdb():
    with duckdb.connect() as connection:
        connection.execute("CREATE SCHEMA shop")
        for name, rows in tables().items():
            connection.from_arrow(rows).create(f"shop.{name}")
        yield connection


def as_floats(rows):
    return [tuple(float(cell) if isinstance(cell, Decimal) else cell for cell in row) for row in rows]


@pytest.mark.parametrize("sql", DUCKDB_QUERIES)
def test_gives_the_answer_of_duckdb(server, real_duckdb, sql):
    assert as_floats(server.rows(sql, database="duckdb")) == as_floats(real_duckdb.execute(sql).fetchall())


@pytest.mark.parametrize(("dialect", "sql", "row"), ANSWERS)
def test_keeps_the_meaning(server, dialect, sql, row):
    assert server.rows(f"SELECT {sql}", database=dialect) == [row]


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("mysql", "SELECT week(d) FROM shop.edges"),
        ("duckdb", "SELECT try_cast(s AS DATE) FROM shop.edges"),
        ("duckdb", "SELECT strftime(d, '%U') FROM shop.edges"),
        ("spark", "SELECT soundex(s) FROM shop.edges"),
    ],
)
def test_refuses_what_it_cannot_keep(server, dialect, sql):
    with pytest.raises(psycopg.errors.FeatureNotSupported):
        server.rows(sql, database=dialect)


@pytest.mark.parametrize(
    ("dialect", "clause"),
    [("trino", "FOR VERSION AS OF {}"), ("spark", "VERSION AS OF {}"), ("duckdb", "AT (VERSION => {})")],
)
def test_travels_in_time(server, shop_catalog, dialect, clause):
    first = shop_catalog.writer.load_table("shop.orders").snapshots()[0].snapshot_id
    assert server.rows(f"SELECT count(*) FROM shop.orders {clause.format(first)}", database=dialect) == [(500,)]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_takes_parameters_explain_and_what_drivers_send(server, dialect):
    with server.connect(dialect) as connection:
        assert connection.execute("SELECT id FROM shop.edges WHERE i = %s", [7]).fetchall() == [(4,)]
        assert connection.execute("EXPLAIN SELECT year(d) FROM shop.edges").fetchall()
        assert connection.execute("EXPLAIN (FORMAT JSON) SELECT year(d) FROM shop.edges").fetchall()
        connection.execute("SET application_name = 'report'")
        assert connection.execute("SHOW application_name").fetchall() == [("report",)]
        assert connection.execute("SELECT oid::int FROM pg_catalog.pg_type WHERE typname ~ '^int4$'").fetchall() == [
            (23,)
        ]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_keeps_tags(dialect):
    (query,) = parse_in_dialect("SELECT 1 /* route='/report' */", Dialect(dialect))
    assert query.tags == {"route": "/report"}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_guards_apply_alike(server, dialect):
    group, people = f"guarded_{dialect}", "SELECT email, phone FROM shop.users WHERE id < 9 ORDER BY id"
    assert server.rows(people, database=group) == server.rows(people, database="guarded_postgres")
    assert server.rows(people, database=group) != server.rows(people, database=dialect)
    for sql, sqlstate in [
        ("DELETE FROM shop.users", "25006"),
        ("WITH gone AS (DELETE FROM shop.users) SELECT 1", "25006"),
        ("SELECT * INTO copied FROM shop.users", "25006"),
        ("SELECT ssn FROM shop.users", "42703"),
        ("SELECT * FROM read_csv('rows.csv')", "42883"),
        ("SELECT * FROM read_parquet('rows.parquet')", "42883"),
    ]:
        with pytest.raises(psycopg.Error) as refusal:
            server.rows(sql, database=group)
        assert refusal.value.sqlstate == sqlstate, sql
