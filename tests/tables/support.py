import psycopg
import pytest

from tests.waiting import eventually

RELATIONS = """SELECT table_schema || '.' || table_name FROM information_schema.tables
WHERE table_schema NOT IN ('pg_catalog', 'information_schema', 'lakegate') ORDER BY 1"""


def rows(connection, sql, parameters=None):
    return connection.execute(sql, parameters).fetchall()


def column(connection, sql, parameters=None):
    return [value for (value,) in rows(connection, sql, parameters)]


def fails(connection, sql, sqlstate, words=None):
    with pytest.raises(psycopg.Error, match=words) as caught:
        connection.execute(sql)
    assert caught.value.sqlstate == sqlstate, f"{sql}: {caught.value}"


def notices_of(connection, sql):
    def hear(notice):
        heard.append(notice.message_primary)

    heard = []
    connection.add_notice_handler(hear)
    connection.execute(sql)
    connection.remove_notice_handler(hear)
    return heard


def last_route(connection, pattern):
    """The engine and router of the latest write whose text is like this."""
    sql = """SELECT engine, router FROM lakegate.queries
        WHERE sql LIKE %s AND sql !~ '^(SELECT|EXPLAIN)' ORDER BY started_at"""
    return eventually(lambda: rows(connection, sql, [pattern]))[-1]
