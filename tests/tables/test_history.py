"""Branches, tags, publishing and rollback, and what each snapshot says of its statement."""

import pytest

from tests.tables.support import column, fails, notices_of, rows
from tests.waiting import eventually


@pytest.fixture(autouse=True)
def table(db):
    db.execute("CREATE TABLE t AS SELECT 1 AS id")


def ids(connection, source="t"):
    return column(connection, f"SELECT id FROM {source} ORDER BY 1")


def head(load):
    return load("t").current_snapshot().snapshot_id


def test_write_audit_publish(server, db, load):
    with server.connect() as reader:
        db.execute("SET write_branch = audit")
        db.execute("INSERT INTO t VALUES (2), (3)")
        db.execute("UPDATE t SET id = 10 WHERE id = 1")
        db.execute("MERGE INTO t USING (SELECT 3 AS id) s ON t.id = s.id WHEN MATCHED THEN DELETE")
        assert (ids(db), ids(reader), ids(db, "t FOR VERSION AS OF 'main'")) == ([2, 10], [1], [1])
        assert ids(reader, "t.branch_audit") == ids(reader, "t FOR VERSION AS OF 'audit'") == [2, 10]
        before, moved = head(load), rows(db, "CALL system.fast_forward('t', 'main', 'audit')")
        assert moved == [("main", before, head(load))]
        assert ids(reader) == sorted(load("t").scan().to_arrow()["id"].to_pylist()) == [2, 10]
        db.execute("TRUNCATE t")
        assert (ids(db), ids(reader)) == ([], [2, 10])
        db.execute("ALTER TABLE t DROP BRANCH audit")
        assert (ids(db), list(load("t").refs())) == ([2, 10], ["main"])


def test_a_table_made_on_a_branch_is_empty_until_it_is_published(db, load):
    db.execute("SET write_branch = audit; CREATE TABLE u AS SELECT * FROM t; RESET write_branch")
    assert (ids(db, "u"), ids(db, "u.branch_audit")) == ([], [1])
    db.execute("CALL system.fast_forward('u', 'main', 'audit')")
    assert load("u").scan().to_arrow().to_pylist() == [{"id": 1}]


def test_the_first_write_to_a_table_can_go_to_a_branch(db):
    db.execute("CREATE TABLE u (id int)")
    db.execute("SET write_branch = audit; INSERT INTO u VALUES (1); RESET write_branch")
    assert (ids(db, "u"), ids(db, "u.branch_audit")) == ([], [1])


def test_a_branch_that_main_has_left_is_not_published_but_its_append_can_be_picked(db, load):
    db.execute("SET write_branch = audit; INSERT INTO t VALUES (2); RESET write_branch")
    db.execute("INSERT INTO t VALUES (3)")
    fails(db, "CALL system.fast_forward('t', 'main', 'audit')", "55000", "cannot be fast-forwarded")
    pick = f"CALL system.cherrypick_snapshot('t', {load('t').refs()['audit'].snapshot_id})"
    db.execute(pick)
    fails(db, pick, "42710", "already")
    assert ids(db) == sorted(load("t").scan().to_arrow()["id"].to_pylist()) == [1, 2, 3]


def test_rolling_back_and_forward(db, load):
    first = head(load)
    (between,) = column(db, "SELECT clock_timestamp()")
    db.execute("DELETE FROM t")
    second = head(load)
    assert rows(db, "CALL system.rollback_to_snapshot('shop.t', %s)", [first]) == [(second, first)]
    assert (ids(db), head(load)) == ([1], first)
    fails(db, f"CALL system.rollback_to_snapshot('t', {second})", "22023", "no ancestor")
    db.execute(f"CALL system.set_current_snapshot('t', {second})")
    assert ids(db) == []
    db.execute("CALL system.rollback_to_timestamp('t', %s)", [between])
    db.execute("INSERT INTO t VALUES (2)")
    assert (ids(db), load("t").current_snapshot().parent_snapshot_id) == ([1, 2], first)
    fails(db, "CALL system.rollback_to_timestamp('t', '2001-01-01')", "22023", "no snapshot that old")
    fails(db, "CALL system.rollback_to_snapshot('t', 5)", "22023", "no snapshot 5")


def test_a_rollback_conflicts_with_a_transaction_that_changed_what_it_undid(server, db, load):
    first = head(load)
    db.execute("INSERT INTO t VALUES (2)")
    with server.connect() as other:
        other.execute("BEGIN; UPDATE t SET id = 3 WHERE id = 2")
        db.execute(f"CALL system.rollback_to_snapshot('t', {first})")
        fails(other, "COMMIT", "40001")
    assert ids(db) == [1]


def test_refs_are_made_moved_and_dropped(db, load):
    first = head(load)
    db.execute("ALTER TABLE t CREATE TAG v1 RETAIN 7 DAYS")
    db.execute("INSERT INTO t VALUES (2)")
    db.execute(f"ALTER TABLE t CREATE BRANCH old AS OF VERSION {first} WITH SNAPSHOT RETENTION 3 SNAPSHOTS 2 HOURS")
    assert ids(db, "t.tag_v1") == ids(db, "t.branch_old") == [1]
    db.execute("ALTER TABLE t REPLACE TAG v1")
    refs = load("t").refs()
    assert (ids(db, "t.tag_v1"), refs["v1"].max_ref_age_ms) == ([1, 2], 7 * 86_400_000)
    assert (refs["old"].min_snapshots_to_keep, refs["old"].max_snapshot_age_ms) == (3, 7_200_000)
    assert notices_of(db, "ALTER TABLE t CREATE TAG IF NOT EXISTS v1") == ['tag "v1" already exists, skipping']
    for sql, sqlstate in {
        "ALTER TABLE t CREATE TAG v1": "42710",
        "ALTER TABLE t DROP BRANCH v1": "42809",
        "ALTER TABLE t DROP BRANCH main": "22023",
        "ALTER TABLE t REPLACE TAG v2": "42704",
        "ALTER TABLE t CREATE TAG '12'": "42602",
        "ALTER TABLE t CREATE TAG v2 AS OF VERSION 5": "22023",
        "INSERT INTO t.branch_old VALUES (1)": "0A000",
        "SET write_branch = v1; INSERT INTO t VALUES (1)": "42809",
        "CALL system.fast_forward('t', 'v1', 'main')": "42809",
    }.items():
        fails(db, sql, sqlstate)
    db.execute("ALTER TABLE t DROP TAG v1, DROP BRANCH old, DROP TAG IF EXISTS v2")
    assert list(load("t").refs()) == ["main"]


def test_a_branch_made_in_a_transaction_can_be_written_to_there(db, load):
    with db.transaction():
        db.execute("ALTER TABLE t CREATE BRANCH audit")
        db.execute("SET LOCAL write_branch = audit")
        db.execute("INSERT INTO t VALUES (2)")
        db.execute("ALTER TABLE t ADD note text")
        assert ids(db) == [1, 2]
    assert (ids(db), ids(db, "t.branch_audit")) == ([1], [1, 2])


def test_a_write_to_a_branch_that_is_dropped_meanwhile_fails(server, db):
    db.execute("ALTER TABLE t CREATE BRANCH audit")
    with server.connect(options="-c write_branch=audit") as other:
        other.execute("BEGIN; INSERT INTO t VALUES (2)")
        db.execute("ALTER TABLE t DROP BRANCH audit")
        fails(other, "COMMIT", "40001", "dropped")


def test_each_snapshot_names_its_statement_user_and_agent(server, load):
    statements = [
        "CREATE TABLE u AS SELECT * FROM t",
        "INSERT INTO u VALUES (2)",
        "UPDATE u SET id = 3 WHERE id = 2",
        "DELETE FROM u WHERE id = 1",
        "TRUNCATE u",
        "CREATE OR REPLACE TABLE u AS SELECT 'x' AS other",
    ]
    with server.connect(user="ada", options="-c agent_id=loader") as db:
        for sql in statements:
            db.execute(sql)
        summaries = [each.summary for each in load("u").snapshots()]
        assert {(each["lakegate.user"], each["lakegate.agent-id"]) for each in summaries} == {("ada", "loader")}
        find = "SELECT sql FROM lakegate.queries WHERE query_id::text = %s"
        found = [eventually(lambda: column(db, find, [each["lakegate.query-id"]]))[0] for each in summaries]  # noqa: B023
        assert found == statements
