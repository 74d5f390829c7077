"""What the guards make of a write. The group `g` has the guards, and `open` sees what is stored."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.waiting import eventually
from tests.writes.support import OPEN, load, stray_files

COLUMNS = "id int not null, tenant text, note text, email text, card text, ssn text, pay int"
STORED = [
    (1, "ours", None, "a@x", "11112222", "s1", 10),
    (2, "ours", None, "b@x", "33334444", "s2", 20),
    (3, "theirs", None, "c@x", "55556666", "s3", 30),
]
RULES = {"t.email": "hash", "t.card": "partial", "t.ssn": "exclude", "t.pay": "null_out"}
MASK = {"type": "pii_mask", "hash_key": "k", "sensitive_columns": RULES}
FILTER = {"type": "table_access", "row_filters": {"t": "tenant = 'ours'"}}
MERGE = "MERGE INTO t USING (VALUES (1), (3)) AS v(id) ON t.id = v.id"


@pytest.fixture
def guarded(local_catalog, serve, make):
    """`guarded(*guards)` gives a server whose table `t` has the rows above, in one file, and whose `copy` is empty."""

    def start(*guards, properties=None, partitioned_by=()):
        make("t", COLUMNS, partitioned_by, properties), make("copy", "id int, value text")
        server = serve(local_catalog, groups=[{"name": "g", "guards": list(guards), "search_path": ["shop"]}, *OPEN])
        with server.connect("open") as connection:
            connection.cursor().executemany(f"INSERT INTO t VALUES ({', '.join(['%s'] * 7)})", STORED)
        return server

    return start


def stored(server, columns="*"):
    return server.rows(f"SELECT {columns} FROM t ORDER BY id", database="open")


def tag(server, sql):
    with server.connect() as connection:
        return connection.execute(sql).statusmessage


def refusal(server, sql):
    with server.connect() as connection, pytest.raises(psycopg.Error) as caught:
        load(connection, sql, b"") if sql.startswith("COPY") else connection.execute(sql)
    return caught.value


def test_a_copy_holds_only_what_its_maker_could_see(guarded):
    server = guarded(MASK, FILTER)
    seen = server.rows("SELECT id, t::text FROM t ORDER BY id")
    for sql in (
        "INSERT INTO copy SELECT id, t::text FROM t",
        "UPDATE copy SET value = t::text FROM t WHERE t.id = copy.id",
        "MERGE INTO copy USING t ON t.id = copy.id WHEN MATCHED THEN UPDATE SET value = t::text",
    ):
        assert tag(server, sql).endswith(" 2")
        assert server.rows("TABLE copy ORDER BY id", database="open") == seen


def test_masked_values_and_hidden_rows_outlast_a_change_to_their_file(guarded, mode):
    server = guarded(MASK, FILTER, properties=mode)
    assert tag(server, "UPDATE t SET note = concat(card, pay) WHERE id <> 2") == "UPDATE 1"
    assert tag(server, f"{MERGE} WHEN MATCHED THEN UPDATE SET note = note || '!'") == "MERGE 1"
    assert stored(server) == [(1, "ours", "****2222!", *STORED[0][3:]), *STORED[1:]]
    assert tag(server, f"{MERGE} WHEN NOT MATCHED BY SOURCE THEN DELETE") == "MERGE 1"
    assert tag(server, "DELETE FROM t") == "DELETE 1"
    assert stored(server) == STORED[2:]


def test_a_condition_sees_the_mask_and_returning_shows_it(guarded):
    server = guarded(MASK)
    for test in ("email = 'a@x'", "card LIKE '1111%'", "pay > 0", "t::text LIKE '%s1%'"):
        assert tag(server, f"UPDATE t SET note = 'hit' WHERE {test}") == "UPDATE 0"
        assert tag(server, f"DELETE FROM t WHERE {test}") == "DELETE 0"
        assert tag(server, f"{MERGE} AND {test} WHEN MATCHED THEN DELETE") == "MERGE 0"
        assert tag(server, f"{MERGE} WHEN MATCHED AND {test} THEN DELETE") == "MERGE 0"
    seen = server.rows("SELECT *, t::text FROM t ORDER BY id")
    assert sorted(server.rows("UPDATE t SET id = id RETURNING *, t::text")) == seen
    assert sorted(server.rows("DELETE FROM t RETURNING *, t::text")) == seen


def test_a_new_row_may_fill_a_masked_column_that_is_not_hashed(guarded):
    server = guarded(MASK)
    (row,) = server.rows("INSERT INTO t VALUES (4, 'ours', 'new', NULL, '77778888', 40) RETURNING *")
    assert row == (4, "ours", "new", None, "****8888", None)
    assert stored(server)[3] == (4, "ours", "new", None, "77778888", None, 40)


def test_what_would_reveal_or_overwrite_a_hidden_value_is_refused(guarded, local_catalog):
    server = guarded(MASK, FILTER)
    for sql, sqlstate, reason in [
        ("UPDATE t SET email = email", "42501", "is masked"),
        ("UPDATE t SET pay = DEFAULT", "42501", "is masked"),
        ("UPDATE t SET (note, card) = (SELECT 'a', 'b')", "42501", "is masked"),
        (f"{MERGE} WHEN MATCHED THEN UPDATE SET card = NULL", "42501", "is masked"),
        ("INSERT INTO t (id, tenant, email) VALUES (4, 'ours', 'a@x')", "42501", "which hash"),
        ("INSERT INTO t (id, tenant, email) SELECT 4, 'ours', 'a@x'", "42501", "which hash"),
        (f"{MERGE} WHEN NOT MATCHED THEN INSERT (id, email) VALUES (4, 'a@x')", "42501", "which hash"),
        ("COPY t FROM STDIN", "42501", "which hash"),
        ("UPDATE t SET ssn = NULL", "42703", "does not exist"),
        ("UPDATE t SET note = ssn", "42703", "does not exist"),
        ("DELETE FROM t RETURNING ssn", "42703", "does not exist"),
        ("COPY t (id, ssn) FROM STDIN", "42703", "does not exist"),
        ("UPDATE t SET tenant = 'theirs'", "42501", "row filter"),
        ("INSERT INTO t (id) VALUES (4)", "42501", "row filter"),
        (f"{MERGE} WHEN NOT MATCHED THEN INSERT VALUES (v.id, 'theirs')", "42501", "row filter"),
        ("TRUNCATE t", "42501", "row filter"),
    ]:
        error = refusal(server, sql)
        assert (error.sqlstate, reason in str(error)) == (sqlstate, True), sql
    with server.connect() as connection, pytest.raises(psycopg.errors.InsufficientPrivilege, match="line 2"):
        load(connection, "COPY t (id, tenant) FROM STDIN CSV", b"4,ours\n5,theirs\n")
    assert stored(server) == STORED
    assert not stray_files(local_catalog.writer.load_table("shop.t"))


@pytest.mark.parametrize(("guard", "column", "secret"), [(MASK, "ssn", "=s1"), (FILTER, "pay", "=30")])
def test_neither_explain_nor_a_conflict_names_the_partition_of_a_hidden_value(guarded, guard, column, secret):
    server = guarded(guard, partitioned_by=[(column, "identity")])
    for sql in ("EXPLAIN (FORMAT json) SELECT id FROM t", "EXPLAIN (FORMAT json) UPDATE t SET note = 'a'"):
        assert secret in str(server.rows(sql, database="open"))
        assert "withheld" in server.rows(sql)[0][0]["sql"]
        assert secret not in str(server.rows(sql))
    with server.connect() as connection:
        connection.execute("BEGIN; UPDATE t SET note = 'a' WHERE id = 1")
        tag(server, "DELETE FROM t WHERE id = 1")
        with pytest.raises(psycopg.errors.SerializationFailure) as caught:
            connection.execute("COMMIT")
    assert "=" not in str(caught.value)


def test_the_target_must_be_open_and_the_source_allowed(guarded):
    server = guarded({"type": "read_only", "allow_writes_to": ["copy"]})
    assert tag(server, "INSERT INTO copy SELECT id FROM t") == "INSERT 0 3"
    assert tag(server, "DELETE FROM copy USING t WHERE t.id = copy.id AND pay > 10") == "DELETE 2"
    assert refusal(server, "DELETE FROM t USING copy").sqlstate == "25006"
    server.reload(groups=[{"name": "g", "guards": [{"type": "table_access", "deny": ["t"]}]}, *OPEN])
    for sql in (
        "INSERT INTO shop.copy SELECT id FROM shop.t",
        "UPDATE shop.copy SET id = (SELECT max(pay) FROM shop.t)",
        "DELETE FROM shop.copy RETURNING (SELECT max(pay) FROM shop.t)",
        "INSERT INTO shop.t VALUES (4)",
        "COPY shop.t FROM STDIN",
        "TRUNCATE shop.t",
    ):
        assert "table_access: permission denied" in str(refusal(server, sql)), sql
    assert (stored(server), server.rows("SELECT id FROM shop.copy")) == (STORED, [(1,)])


def test_what_a_write_reads_is_costed_by_its_values(guarded):
    server = guarded({"type": "cost_estimate", "max_scanned_bytes": 1})
    for sql in ("INSERT INTO copy SELECT id FROM t", "UPDATE t SET note = ''", "DELETE FROM t"):
        assert tag(server, f"{sql} WHERE id > 9").endswith(" 0")
        assert refusal(server, f"{sql} WHERE id > 0").sqlstate == "53400"
    assert refusal(server, f"{MERGE} WHEN MATCHED THEN DELETE").sqlstate == "53400"
    assert tag(server, "INSERT INTO copy VALUES (1)") == "INSERT 0 1"
    assert stored(server) == STORED


def test_a_budget_counts_each_write_once(guarded):
    server = guarded({"type": "budget", "max_queries": 2})
    assert [tag(server, "UPDATE t SET pay = pay + 1") for _ in range(2)] == ["UPDATE 3"] * 2
    assert refusal(server, "INSERT INTO t VALUES (4)").sqlstate == "53400"
    assert stored(server, "pay") == [(12,), (22,), (32,)]


def test_a_row_limit_cuts_what_is_returned_and_never_what_is_written(guarded):
    server, notices = guarded({"type": "row_limit", "max_rows": 2}), []
    with server.connect() as connection:
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        assert connection.execute("INSERT INTO copy SELECT id FROM t").rowcount == 3
        for sql in ("INSERT INTO copy VALUES (4), (5), (6)", "UPDATE t SET pay = 0"):
            cursor = connection.execute(f"{sql} RETURNING id")
            assert (cursor.statusmessage[-1], len(cursor.fetchall())) == ("3", 2)
    assert ["max_rows" in notice for notice in notices] == [True, True]
    assert (stored(server, "pay"), server.rows("SELECT count(*) FROM copy")) == ([(0,)] * 3, [(6,)])


def test_a_write_whose_returned_rows_are_rejected_changes_nothing(guarded):
    server = guarded({"type": "row_limit", "max_rows": 2, "on_exceed": "reject"})
    for sql in ("INSERT INTO t VALUES (4), (5), (6)", "DELETE FROM t"):
        assert refusal(server, f"{sql} RETURNING id").sqlstate == "53400"
    assert stored(server) == STORED


@pytest.mark.parametrize("decision", ["approved", "rejected"])
def test_a_write_waits_for_approval_of_any_kind_that_it_may_do(guarded, decision):
    server = guarded({"type": "human_approval", "statements": ["delete"]})
    approvals = server.gateway.journal.approvals
    assert tag(server, f"{MERGE} WHEN MATCHED THEN UPDATE SET pay = 0") == "MERGE 2"
    with ThreadPoolExecutor() as pool:
        sql = f"{MERGE} WHEN MATCHED THEN DELETE"
        outcome = pool.submit(tag if decision == "approved" else refusal, server, sql)
        (request,) = eventually(approvals.pending)
        assert tag(server, "UPDATE t SET pay = 1") == "UPDATE 3", "it holds no lock while it waits"
        approvals.decide(request.approval_id, decision, "boss", None)
        outcome.result()
    assert stored(server, "id, pay") == ([(2, 1)] if decision == "approved" else [(1, 1), (2, 1), (3, 1)])


def test_the_journal_has_what_the_guards_did_to_a_write(guarded):
    server = guarded(MASK)
    tag(server, "UPDATE t SET note = card")
    refusal(server, "UPDATE t SET card = note")
    sql = """SELECT status, rows, action FROM lakegate.queries JOIN lakegate.guard_actions USING (query_id)
             WHERE sql LIKE 'UPDATE%' ORDER BY 1, 3"""
    assert server.rows(sql) == [("ok", 3, "mask"), ("refused", 0, "mask"), ("refused", 0, "refuse")]
