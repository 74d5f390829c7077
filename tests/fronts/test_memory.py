"""The server runs its full collections seldom, so what is large must be freed without one."""

import gc
import uuid
from contextlib import contextmanager

import psycopg
import pytest

from lakegate.gateway import Session
from tests.fronts.clients import Failure
from tests.waiting import eventually

FAILING = ["SELECT nothing FROM shop.users", "DELETE FROM shop.users", "SELECT CAST(name AS int) FROM shop.users"]


@contextmanager
def no_session_left_in_cycles(server):
    before = set(server.gateway.sessions)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        yield
        eventually(lambda: len(set(server.gateway.sessions) - before) <= 1)  # the Java client keeps its last one
        gc.collect()
        assert [each.statement_text for each in gc.garbage if type(each) is Session] == []
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


def test_a_closed_session_is_freed_at_once(client, server):
    with no_session_left_in_cycles(server):
        client.query(
            server, "reader", f"SELECT id AS c{uuid.uuid4().hex} FROM shop.users WHERE id < ? AND name = ?", 4, "a"
        )
        for sql in FAILING:
            with pytest.raises(Failure):
                client.query(server, "reader", sql)


def test_a_closed_postgres_session_is_freed_at_once(server):
    with no_session_left_in_cycles(server):
        for sql in FAILING:
            with server.connect("reader") as connection, pytest.raises(psycopg.Error):
                connection.execute("SELECT id FROM shop.users WHERE id < %s", [4], prepare=True).execute(sql)
