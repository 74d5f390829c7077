import datetime as dt
from decimal import Decimal

import psycopg
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import CommitFailedException

from tests.postgres.wire import FLUSH, SYNC, Wire, bind, execute, outline, parse
from tests.waiting import eventually
from tests.writes.support import OPEN, live_files, stray_files

COLUMNS = "id int not null, name text"


def ids(connection):
    return [id_ for (id_,) in connection.execute("SELECT id FROM t ORDER BY id")]


def test_only_its_own_session_sees_a_staged_change_and_everyone_sees_the_commit(local_catalog, serve, make):
    make("t", COLUMNS)
    server = serve(local_catalog, groups=OPEN, cache={"max_staleness": "1h"})
    with server.connect(autocommit=False) as one, server.connect(autocommit=False) as two, server.connect() as other:
        for id_ in (1, 2):
            one.execute("INSERT INTO t VALUES (%s)", [id_])
            two.execute("INSERT INTO t VALUES (%s)", [-id_])
            assert (len(ids(one)), ids(one)[-1], ids(two)[0], ids(other)) == (id_, id_, -id_, [])
        one.commit()
        assert (ids(one), ids(two), ids(other)) == ([1, 2], [-2, -1, 1, 2], [1, 2])


def test_repeatable_read_keeps_its_snapshot_under_its_own_writes(server, db, make):
    make("t", COLUMNS)
    with server.connect() as one:
        one.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO t VALUES (1)")
        db.execute("INSERT INTO t VALUES (2)")
        assert ids(one) == [1]
        one.execute("COMMIT")
    assert ids(db) == [1, 2]


def test_executemany_makes_one_commit_and_one_file(db, make):
    table = make("t", "id bigint, price numeric(8,2), day date, at timestamptz, x float4, tags int[], name text")
    rows = [
        (at * 40, Decimal(at) / 8, dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 12), at / 2, [at], at % 2 * "x" or None)
        for at in range(1500)
    ]
    db.execute("SET timezone = 'Asia/Kolkata'")
    with db.cursor() as cursor:
        cursor.executemany("INSERT INTO t VALUES (%s, %s, %s, %s, %s, %s, %s)", rows)
        assert cursor.rowcount == 1500
    noon = dt.datetime(2024, 1, 1, 6, 30, tzinfo=dt.UTC)
    assert db.execute("SELECT * FROM t WHERE id = 40").fetchall() == [
        (40, Decimal("0.13"), rows[0][2], noon, 0.5, [1], "x")
    ]
    assert (len(live_files(table)), len(table.snapshots()), table.scan().count()) == (1, 1, 1500)
    assert not stray_files(table)


def test_many_updates_make_one_commit_and_few_files(db, make, mode):
    table = make("t", COLUMNS, properties=mode)
    db.execute("INSERT INTO t SELECT generate_series(1, 60)")
    db.cursor().executemany("UPDATE t SET name = 'new' WHERE id = %s", [[at] for at in (*range(1, 37), 1)])
    assert db.execute("SELECT count(*), count(name), sum(id) FROM t").fetchone() == (60, 36, 1830)
    assert (len(table.refresh().snapshots()), len(table.inspect.files())) == (2, 3 if mode else 1)
    assert not stray_files(table)


def test_a_batch_with_a_bad_row_commits_nothing(db, make):
    table = make("t", COLUMNS)
    with pytest.raises(psycopg.errors.NotNullViolation):
        db.cursor().executemany("INSERT INTO t VALUES (%s)", [[1], [2], [None], [3]])
    assert (ids(db), table.refresh().snapshots()) == ([], [])


def test_a_commit_that_waits_for_the_sync_reports_its_conflict_there(server, db, make):
    make("t", COLUMNS)
    db.execute("INSERT INTO t VALUES (1)")
    with Wire(*server.postgres, database="open") as wire:
        wire.socket.sendall(parse("UPDATE t SET id = id + 1") + bind() + execute() + FLUSH)
        assert [wire.receive()[0] for _ in range(3)] == ["1", "2", "C"]
        db.execute("UPDATE t SET id = id + 10")
        assert outline(wire.exchange(SYNC)) == [("E", "40001"), ("Z", b"I")]
        wire.socket.sendall(parse("UPDATE t SET id = id + 1") + bind() + execute() + FLUSH)
        assert [wire.receive()[0] for _ in range(3)] == ["1", "2", "C"]
        assert outline(wire.exchange(SYNC)) == [("Z", b"I")]
    assert ids(db) == [12]


def test_a_rollback_a_savepoint_and_a_lost_connection_leave_no_file(server, db, make, mode):
    table = make("t", COLUMNS, properties=mode)
    db.execute("INSERT INTO t VALUES (1), (2)")
    work = "INSERT INTO t SELECT 3; UPDATE t SET id = id + 10 WHERE id > 1"
    db.execute(f"BEGIN; {work}")
    staged = stray_files(table)
    db.execute(f"SAVEPOINT s; {work}")
    assert set() < staged < stray_files(table)
    db.execute("ROLLBACK TO s")
    assert (ids(db), stray_files(table)) == ([1, 12, 13], staged)
    db.execute("ROLLBACK")
    assert not stray_files(table)
    with server.connect() as lost:
        lost.execute(f"BEGIN; {work}")
        lost.close()
    assert eventually(lambda: not stray_files(table))
    assert ids(db) == [1, 2]


@pytest.mark.parametrize(
    "sql", ["INSERT INTO t SELECT generate_series(1, 2000000000)", "UPDATE t SET name = pg_sleep(60)"]
)
def test_a_timeout_stops_a_write_and_leaves_nothing(db, make, sql):
    table = make("t", COLUMNS)
    db.execute("INSERT INTO t VALUES (1)")
    with pytest.raises(psycopg.errors.QueryCanceled):
        db.execute(f"SET statement_timeout = 300; {sql}")
    assert (ids(db), stray_files(table)) == ([1], set())


def test_a_snapshot_tells_which_statement_made_it(db, make):
    table = make("t", COLUMNS)
    db.execute("INSERT INTO t VALUES (1), (2) /* agent_id='loader' */")
    sql = "SELECT query_id, rows, status FROM lakegate.queries WHERE agent_id = 'loader'"
    ((query_id, *outcome),) = eventually(lambda: db.execute(sql).fetchall())
    summary = table.refresh().current_snapshot().summary
    assert [summary[f"lakegate.{name}"] for name in ("query-id", "user", "agent-id")] == [query_id, "tester", "loader"]
    assert outcome == [2, "ok"]


@pytest.mark.parametrize("error", [ConnectionError, CommitFailedException])
def test_a_commit_whose_reply_is_lost_counts_once(db, make, monkeypatch, error):
    """The patch is a stand-in for a network that drops a reply."""
    table, commit = make("t", COLUMNS, properties={"commit.retry.num-retries": "0"}), SqlCatalog.commit_table

    def lose_reply(*args):
        commit(*args)
        raise error

    monkeypatch.setattr(SqlCatalog, "commit_table", lose_reply)
    db.execute("INSERT INTO t VALUES (1)")
    db.execute("UPDATE t SET id = id + 1")
    assert table.refresh().scan().to_arrow()["id"].to_pylist() == [2]


def test_an_unknown_outcome_is_told_and_keeps_the_files_for_a_commit_that_lands_late(db, make, monkeypatch):
    """The patch is a stand-in for a catalog that times out, and carries the request out afterwards."""
    table, commit, delayed = make("t", COLUMNS), SqlCatalog.commit_table, []

    def time_out(*args):
        delayed.append(args)
        raise TimeoutError

    monkeypatch.setattr(SqlCatalog, "commit_table", time_out)
    with pytest.raises(psycopg.errors.StatementCompletionUnknown):
        db.execute("INSERT INTO t VALUES (1)")
    (request,) = delayed
    commit(*request)
    assert table.refresh().scan().to_arrow()["id"].to_pylist() == [1]
