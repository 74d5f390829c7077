"""Partitioning, sort orders, properties and nested columns, as PyIceberg reads them."""

from contextlib import closing

import pyarrow.parquet as pq
import pytest

from tests.tables.support import column, fails, notices_of, rows
from tests.waiting import eventually
from tests.writes.support import live_files, stray_files

EVENTS = """SELECT i AS id, 'kind' || i % 3 AS kind, TIMESTAMP '2024-01-31' + i * INTERVAL '12 hours' AS at
FROM generate_series(1, 6) i"""


def partitioning(table):
    return [f"{each.transform}({table.schema().find_column_name(each.source_id)})" for each in table.spec().fields]


@pytest.mark.parametrize(
    "clauses",
    [
        "PARTITIONED BY (month(at), bucket(2, id)) SORTED BY (kind DESC, id) TBLPROPERTIES ('owner' = 'it''s us')",
        "USING iceberg PARTITIONED BY (months(at), bucket(id, 2)) ORDER BY kind DESC NULLS LAST, id"
        " WITH (owner = 'it''s us')",
        "WITH (partitioning = ARRAY['month(at)', 'bucket(id, 2)'], sorted_by = ARRAY['kind DESC', 'id'],"
        " owner = 'it''s us', format = 'PARQUET')",
    ],
)
def test_a_table_is_laid_out_as_it_says(db, load, clauses):
    db.execute(f"CREATE TABLE t {clauses} AS {EVENTS}")
    table = load("t")
    assert (partitioning(table), table.properties["owner"]) == (["month(at)", "bucket[2](id)"], "it's us")
    assert [str(each) for each in table.sort_order().fields] == ["2 DESC NULLS LAST", "1 ASC NULLS FIRST"]
    assert (table.format_version, len(table.snapshots()), stray_files(table)) == (2, 1, set())
    assert table.scan(row_filter="at < '2024-02-01T00:00:00' and id = 1").to_arrow()["kind"].to_pylist() == ["kind1"]
    for path in live_files(table):
        kinds = pq.read_table(path.removeprefix("file://"))["kind"].to_pylist()
        assert kinds == sorted(kinds, reverse=True)


def test_old_and_new_files_are_found_as_the_partitioning_evolves(db, load):
    db.execute(f"CREATE TABLE t AS {EVENTS}")
    steps = {
        "ADD PARTITION FIELD day(at)": ["day(at)"],
        "ADD PARTITION FIELD truncate(5, kind) AS family": ["day(at)", "truncate[5](kind)"],
        "REPLACE PARTITION FIELD day(at) WITH month(at)": ["truncate[5](kind)", "month(at)"],
        "DROP PARTITION FIELD family": ["month(at)"],
        "SET PARTITIONED BY (kind, day(at))": ["identity(kind)", "day(at)"],
        "SET PARTITIONED BY ()": [],
        "ADD PARTITION FIELD kind": ["identity(kind)"],
    }
    for times, (step, expected) in enumerate(steps.items(), 2):
        db.execute(f"ALTER TABLE t {step}")
        db.execute(f"INSERT INTO t {EVENTS}")
        assert partitioning(table := load("t")) == expected
        assert len(table.scan(row_filter="kind = 'kind2' and at = '2024-02-01T00:00:00'").to_arrow()) == times
        assert column(db, "SELECT count(*) FROM t WHERE kind = 'kind2' AND at = '2024-02-01'") == [times]
    assert db.execute("DELETE FROM t WHERE id = 2").rowcount == 8


def test_a_partition_column_can_be_renamed_and_widened(db, load):
    db.execute(f"CREATE TABLE t PARTITIONED BY (id, day(at)) AS {EVENTS}")
    db.execute("ALTER TABLE t RENAME id TO key, ALTER key TYPE bigint, RENAME at TO moment")
    db.execute("INSERT INTO t VALUES (5000000000, 'big', '2024-02-01'), (2, 'again', '2024-02-01')")
    assert column(db, "SELECT kind FROM t WHERE key IN (2, 5000000000) ORDER BY 1") == ["again", "big", "kind2"]
    assert len(load("t").scan(row_filter="key = 2").to_arrow()) == 2


def test_rows_and_changes_of_layout_mix_in_one_commit(db, load):
    db.execute(f"CREATE TABLE t AS {EVENTS}")
    with db.transaction():
        db.execute("INSERT INTO t VALUES (7, 'a', '2024-03-01')")
        db.execute("ALTER TABLE t ADD PARTITION FIELD kind, ADD note text, ALTER id TYPE bigint")
        db.execute("INSERT INTO t VALUES (8, 'a', '2024-03-02', 'n')")
        db.execute("ALTER TABLE t DROP at, WRITE ORDERED BY id")
        assert rows(db, "SELECT * FROM t WHERE kind = 'a' ORDER BY 1") == [(7, "a", None), (8, "a", "n")]
    table = load("t")
    assert (len(table.snapshots()), stray_files(table)) == (2, set())
    assert sorted(table.scan(row_filter="kind = 'a'").to_arrow()["id"].to_pylist()) == [7, 8]


def test_nested_columns_evolve(db, load):
    db.execute("CREATE TABLE t (home struct<city: string, zip: int>, visits array<row(n int)>, tags map<text, int>)")
    db.execute("""INSERT INTO t VALUES ('{"city": "Oslo", "zip": 1}', '[{"n": 2}]', '{"a": 3}')""")
    db.execute("ALTER TABLE t ADD home.street text FIRST, RENAME home.city TO town, ALTER home.zip TYPE bigint")
    db.execute("ALTER TABLE t ADD visits.element.note text, ALTER tags.value TYPE bigint")
    home = {"street": None, "town": "Oslo", "zip": 1}
    assert rows(db, "SELECT * FROM t") == [(home, [{"n": 2, "note": None}], {"a": 3})]
    assert load("t").scan().to_arrow()["home"].to_pylist() == [home]
    db.execute("CREATE TABLE u AS SELECT * FROM t")
    assert rows(db, "SELECT * FROM u") == rows(db, "SELECT * FROM t")


def test_properties_are_set_and_unset(db, load):
    db.execute("CREATE TABLE t (a int) COMMENT 'ours'")
    db.execute("ALTER TABLE t SET TBLPROPERTIES ('write.parquet.compression-codec' = 'gzip', x = 1, y.z = true)")
    db.execute("ALTER TABLE t UNSET TBLPROPERTIES ('x', 'never')")
    db.execute("INSERT INTO t VALUES (1)")
    assert load("t").properties == {"comment": "ours", "write.parquet.compression-codec": "gzip", "y.z": "true"}
    (path,) = live_files(load("t"))
    assert pq.read_metadata(path.removeprefix("file://")).row_group(0).column(0).compression == "GZIP"


def test_a_replaced_table_keeps_its_history(db, load):
    db.execute(f"CREATE TABLE t PARTITIONED BY (kind) SORTED BY (at) AS {EVENTS}")
    first = load("t").current_snapshot().snapshot_id
    db.execute("CREATE OR REPLACE TABLE t AS SELECT max(id) AS id, 1.5 AS other FROM t")
    assert load("t").scan().to_arrow().num_rows == 1
    assert column(db, "SELECT id FROM t") == [6]
    assert column(db, f"SELECT count(kind) FROM t FOR VERSION AS OF {first}") == [6]
    fails(db, "CREATE OR REPLACE TABLE t AS SELECT 1 / (id - 6) AS x FROM t", "22012")
    assert column(db, "SELECT id FROM t") == [6]


def test_a_table_that_is_never_committed_leaves_no_file(server, db, tmp_path):
    create = f"CREATE TABLE t PARTITIONED BY (kind) AS {EVENTS}"
    fails(db, f"{create}; SELECT 1 / 0", "22012")
    db.execute(f"BEGIN; SAVEPOINT s; {create}; ROLLBACK TO s; {create}; DROP TABLE t; COMMIT")
    assert not list(tmp_path.glob("lake/shop/**/*.*"))
    with closing(server.connect()) as lost:
        lost.execute(f"BEGIN; {create}")
        assert list(tmp_path.glob("lake/shop/**/*.*"))
    assert eventually(lambda: not list(tmp_path.glob("lake/shop/**/*.*")))
    fails(db, "SELECT * FROM t", "42P01")


def test_what_is_not_kept_as_declared_is_warned_of(db):
    assert notices_of(db, "CREATE TABLE t (id int PRIMARY KEY, name varchar(3), n numeric)") == [
        "PRIMARY KEY (id) is not enforced",
        'column "name" is stored as text, not as character varying(3): its length is not enforced',
        'column "n" is stored as numeric(38,9), not as numeric: values are rounded to 9 places',
    ]


def test_what_cannot_be_done_says_why_and_changes_nothing(db, load):
    db.execute(f"CREATE TABLE t PARTITIONED BY (day(at)) SORTED BY (kind) AS {EVENTS}")
    before = load("t").metadata_location
    for sql, sqlstate, words in [
        ("CREATE TABLE u (a int) PARTITIONED BY (day(a))", "42804", "of the type int"),
        ("CREATE TABLE u (a int) PARTITIONED BY (b)", "42703", '"b"'),
        ("CREATE TABLE u (a int) PARTITIONED BY (bucket(0, a))", "22023", "positive"),
        ("CREATE TABLE u (a int) PARTITIONED BY (buckets(2, a))", "42883", "bucket"),
        ("CREATE TABLE u (a int) PARTITIONED BY (a, a)", "42710", "already"),
        ("CREATE TABLE u (a int) PARTITION BY RANGE (a)", "0A000", "PARTITIONED BY"),
        ("CREATE TABLE u (a int[]) SORTED BY (a)", "42804", "list"),
        ('CREATE TABLE u (a int, "A" int)', "42701", "case"),
        ("CREATE TABLE u (a serial)", "0A000", "sequences"),
        ("CREATE TABLE u (a int DEFAULT 1)", "0A000", "default"),
        ("CREATE TABLE u (a int CHECK (a > 0))", "0A000", "CHECK"),
        ("CREATE TABLE u AS SELECT at - at AS gap FROM t", "0A000", "interval"),
        ("CREATE TABLE u AS SELECT 'infinity'::date AS d", "22008", 'column "d"'),
        ("CREATE TABLE u AS DELETE FROM t RETURNING *", "0A000", "inside another"),
        ("CREATE TABLE u (a int) WITH ('write.target-file-size-bytes' = 'big')", "22023", "whole number"),
        ("ALTER TABLE t SET ('write.parquet.compression-level' = 99)", "22023", "up to 22"),
        ("ALTER TABLE t ALTER id TYPE bigint USING id::bigint + 1", "0A000", "USING"),
        ('CREATE TABLE "t$files" (a int)', "42602", "reserved"),
        ("CREATE MATERIALIZED VIEW u AS SELECT 1", "0A000", "MATERIALIZED"),
        ("CREATE SCHEMA shop.inside; DROP SCHEMA shop CASCADE", "2BP01", "other schemas"),
        ("CREATE TABLE pg_catalog.u (a int)", "42501", "system schema"),
        ("CREATE TABLE shopp.u (a int)", "3F000", 'Did you mean "shop"'),
        ("ALTER TABLE t ADD x int, ALTER id TYPE text", "0A000", "widens"),
        ("ALTER TABLE t ADD x int NOT NULL", "0A000", "NOT NULL"),
        ("ALTER TABLE t DROP at", "2BP01", "partitioning"),
        ("ALTER TABLE t DROP kind", "2BP01", "sort order"),
        ("ALTER TABLE t DROP PARTITION FIELD month(at)", "42704", "at_day"),
        ("ALTER TABLE t ADD at_day int", "42P16", "at_day"),
        ("ALTER TABLE t SET ('format-version' = 1)", "22023", "must be 2"),
        ("DROP TABLE t PURGE", "0A000", "PURGE"),
    ]:
        fails(db, sql, sqlstate, words)
    assert (column(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'shop'"), load("t").metadata_location) == (
        ["t"],
        before,
    )
