"""Temporary tables are private to a session, bounded, and gone with it."""

import pytest

from tests.tables.support import RELATIONS, column, fails, rows
from tests.waiting import eventually
from tests.writes.support import OPEN

NOISE = "SELECT md5(i::text) || md5((-i)::text) AS noise FROM generate_series(1, {}) i"


def files_of(server):
    (engine,) = server.gateway.access.groups["open"].engines.values()
    return [path for path in engine.scratch.glob("session-*/**/*") if path.is_file()]


@pytest.fixture
def bounded(local_catalog, serve):
    return serve(local_catalog, groups=OPEN, limits={"temporary_tables_size": "1MB"})


def test_each_session_has_its_own(server, db, local_catalog):
    db.execute("CREATE TABLE t AS SELECT 'shared' AS whose")
    with server.connect() as one, server.connect() as other:
        assert column(one, "SELECT whose FROM t") == ["shared"]
        one.execute("CREATE TEMP TABLE t AS SELECT 'one' AS whose")
        one.execute("CREATE TEMP TABLE secret (a int)")
        other.execute("CREATE TEMP TABLE t AS SELECT 'other' AS whose")
        for _ in range(2):
            assert [column(each, "SELECT whose FROM t") for each in (db, one, other)] == [
                ["shared"],
                ["one"],
                ["other"],
            ]
            assert [len(rows(each, RELATIONS)) for each in (db, one, other)] == [1, 3, 2]
        for each in (db, other):
            fails(each, "SELECT * FROM pg_temp.secret", "42P01")
            fails(each, "DROP TABLE pg_temp.secret", "42P01")
    assert (local_catalog.writer.list_namespaces(), local_catalog.writer.list_tables("shop")) == (
        [("shop",)],
        [("shop", "t")],
    )


def test_their_files_go_with_them(server):
    with server.connect() as db:
        db.execute(f"CREATE TEMP TABLE t AS {NOISE.format(10)}")
        db.execute("DROP TABLE t")
        assert not files_of(server)
        db.execute(f"CREATE TEMP TABLE t AS {NOISE.format(10)}")
        db.execute(f"BEGIN; INSERT INTO t {NOISE.format(10)}")
        assert files_of(server)
    assert eventually(lambda: not files_of(server))


def test_their_size_is_bounded_and_space_comes_back(bounded):
    with bounded.connect() as db:
        fails(db, f"CREATE TEMP TABLE t AS {NOISE.format(100_000)}", "53400", "limits.temporary_tables_size")
        db.execute(f"CREATE TEMP TABLE t AS {NOISE.format(10_000)}")
        for _ in range(6):
            db.execute("UPDATE t SET noise = reverse(noise)")
        fails(db, f"INSERT INTO t {NOISE.format(25_000)}", "53400")
        assert column(db, "SELECT count(*) FROM t") == [10_000]
        db.execute("TRUNCATE t")
        db.execute(f"INSERT INTO t {NOISE.format(20_000)}")
        with bounded.connect() as other:
            other.execute(f"CREATE TEMP TABLE t AS {NOISE.format(20_000)}")


def test_one_that_would_be_huge_is_stopped_early(bounded):
    with bounded.connect() as db:
        db.execute("CREATE TEMP TABLE n AS SELECT i FROM generate_series(1, 3000) i")
        fails(db, "CREATE TEMP TABLE t AS SELECT md5((a.i * b.i + c.i)::text) FROM n a, n b, n c", "53400")
    assert eventually(lambda: not files_of(bounded))


def test_many_small_inserts_do_not_use_up_the_room(bounded):
    with bounded.connect() as db:
        db.execute("CREATE TEMP TABLE t (id int)")
        for number in range(50):
            db.execute("INSERT INTO t VALUES (%s)", [number])
        assert rows(db, "SELECT count(*), max(id) FROM t") == [(50, 49)]
        assert len(files_of(bounded)) < 40


def test_a_cursor_outlives_a_change_to_its_table(db):
    db.execute("CREATE TEMP TABLE t AS SELECT i FROM generate_series(1, 300000) i")
    db.execute("DECLARE c CURSOR WITH HOLD FOR SELECT * FROM t")
    db.execute("DROP TABLE t")
    assert db.execute("MOVE ALL c").statusmessage == "MOVE 300000"


def test_a_reader_may_be_given_temporary_tables_alone(local_catalog, db, serve):
    db.execute("CREATE TABLE t AS SELECT 1 AS id")
    guards = [
        {"type": "read_only", "allow_writes_to": ["pg_temp.*"]},
        {"type": "human_approval", "statements": ["ddl"]},
    ]
    server = serve(local_catalog, groups=[{"name": "scratch", "guards": guards}, {"name": "plain"}])
    with server.connect("scratch") as reader, server.connect("plain") as plain:
        reader.execute("CREATE TEMP TABLE t AS SELECT id + 1 AS id FROM shop.t")
        assert column(reader, "UPDATE t SET id = id + 1 RETURNING id") == [3]
        for sql in ("INSERT INTO shop.t SELECT * FROM t", "ALTER TABLE t SET SCHEMA shop", "DROP TABLE t, shop.t"):
            fails(reader, sql, "25006")
        fails(plain, "CREATE TEMP TABLE t (a int)", "25006", r"pg_temp\.\*")
