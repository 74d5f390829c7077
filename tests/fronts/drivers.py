"""Each front end's Python driver."""

import time
import warnings

import pymysql
import trino
from adbc_driver_flightsql import dbapi as adbc

from tests.waiting import eventually

LISTEN = dict.fromkeys(("postgres", "http", "mysql", "flight", "trino"), "127.0.0.1:0")
HEADER = "adbc.flight.sql.rpc.call_header."
SLOW = "SELECT count(*) FROM shop.orders a, shop.orders b, shop.orders c, shop.users d WHERE a.id + b.id > c.id + d.id"


def mysql(server, database="reader", **options):
    host, port = server.mysql
    return pymysql.connect(host=host, port=port, database=database, **{"user": "tester", "autocommit": True, **options})


def flight(server, database="reader", headers=(), scheme="grpc", options=()):
    named = {f"{HEADER}{name}": value for name, value in {"database": database, **dict(headers)}.items() if value}
    with warnings.catch_warnings(action="ignore"):  # that it has no transactions
        return adbc.connect(f"{scheme}://{server.flight}", db_kwargs=named | dict(options))


def trino_http(server, catalog="reader", **options):
    return trino.dbapi.connect(*server.trino, catalog=catalog, **{"user": "tester", "timezone": "UTC", **options})


def rows(connection, sql, *parameters):
    cursor = connection.cursor()
    try:
        cursor.execute(sql, *parameters)
        return [tuple(row) for row in cursor.fetchall()]
    finally:
        cursor.close()


def recorded(server, agent, columns="status"):
    """What the journal has of this agent's statements, once it has any."""
    sql = f"SELECT {columns} FROM lakegate.queries WHERE agent_id = %s ORDER BY started_at"
    return eventually(lambda: server.rows(sql, [agent]))


def wait_until_running(server, agent):
    def find():
        sessions = list(server.gateway.sessions.values())
        return any(
            each.variables.context[0] == agent and each.is_busy and " > " in each.statement_text for each in sessions
        )

    assert eventually(find)
    time.sleep(0.3)  # it may be still being planned
