"""A cancel, a timeout or a lost client stops the work in the engine, and a slow client holds no rows in memory."""

import struct
import threading

import psycopg
import pytest

from tests.postgres.wire import Wire, outline, query
from tests.waiting import eventually

ENDLESS = "SELECT sum(sqrt(a.id + b.id + c.id + d.id)) FROM shop.orders a, shop.orders b, shop.orders c, shop.orders d"
HUGE = "SELECT a.id, b.meta FROM shop.orders a, shop.orders b, shop.orders c"


@pytest.fixture
def server(shop_catalog, serve):
    """The engine runs one statement at a time, so the next one is answered only if the last has really stopped."""
    engines = [{"name": "local", "type": "duckdb", "max_concurrency": 1}]
    return serve(shop_catalog, engines=engines, limits={"stalled_reader_timeout": "500ms"})


def is_running(server):
    return server.gateway.engines["local"].routines.callers


def journal(server, sql):
    return server.rows("SELECT status, rows FROM lakegate.queries WHERE sql = %s", [sql])


@pytest.mark.parametrize("sql", [ENDLESS, "SELECT pg_sleep(1000)"])
def test_cancel(server, sql):
    with server.connect() as connection:
        threading.Thread(target=lambda: (eventually(lambda: is_running(server)), connection.cancel_safe())).start()
        with pytest.raises(psycopg.errors.QueryCanceled, match="user request"):
            connection.execute(sql)
        assert connection.execute("SELECT count(*) FROM shop.users").fetchone() == (200,)
    assert journal(server, sql) == [("cancelled", 0)]


def test_a_cancel_between_statements_or_with_the_wrong_key_does_nothing(server):
    with Wire(*server.postgres) as client:
        key = dict(client.greeting)["K"]

        def cancel(key):
            with Wire(*server.postgres, log_in=False) as other:
                assert other.exchange(struct.pack("!ii", 16, 80877102) + key) == []

        cancel(key)
        client.socket.sendall(query("SELECT pg_sleep(0.5)"))
        eventually(lambda: is_running(server))
        cancel(key[:-1] + bytes([key[-1] ^ 1]))
        assert ("C", b"SELECT 1\0") in client.exchange()


def test_statement_timeout(server):
    with server.connect(options="-c statement_timeout=200") as connection:
        with pytest.raises(psycopg.errors.QueryCanceled, match="statement timeout"):
            connection.execute(ENDLESS)
        connection.execute("SET statement_timeout = 0")
        assert connection.execute("SELECT pg_sleep(0.3), 1").fetchone()[1] == 1


def test_a_client_cannot_lift_the_servers_timeout(shop_catalog, serve):
    with serve(shop_catalog, limits={"statement_timeout": "200ms"}).connect() as connection:
        for setting in ("0", "'1h'"):
            connection.execute(f"SET statement_timeout = {setting}")
            with pytest.raises(psycopg.errors.QueryCanceled):
                connection.execute(ENDLESS)


def test_disconnect(server):
    with Wire(*server.postgres) as client:
        client.socket.sendall(query(ENDLESS))
        eventually(lambda: is_running(server))
    assert journal(server, ENDLESS) == [("cancelled", 0)]
    eventually(lambda: not server.gateway.sessions)


def test_a_stalled_reader_stops_the_engine_and_is_dropped(server):
    with Wire(*server.postgres) as client:
        client.socket.sendall(query(HUGE))
        eventually(lambda: journal(server, HUGE))
        ((status, rows),) = journal(server, HUGE)
    assert status == "cancelled"
    assert 0 < rows < 2_000_000  # of 27 thousand million
    eventually(lambda: not is_running(server))


def test_a_cursor_reads_little_and_closing_it_frees_the_engine(server):
    with server.connect(autocommit=False) as connection, connection.cursor("c") as cursor:
        assert len(cursor.execute(HUGE).fetchmany(10)) == 10
        assert is_running(server)
    eventually(lambda: not is_running(server))


def test_an_error_in_mid_stream_follows_the_rows_already_sent(shop):
    """DuckDB works up to 10 MiB ahead, and drops those rows at an error. This one comes after twice as many."""
    with Wire(*shop.postgres) as client:
        replies = outline(
            client.exchange(query("SELECT g, random() / (g - 2000000) FROM generate_series(1, 2100000) g"))
        )
    assert [kind for kind, _ in replies[:2]] == ["T", "D"]
    assert replies[-2:] == [("E", "22012"), ("Z", b"I")]
