"""What begins on one replica can be followed, seen and stopped from another."""

import asyncio
import socket
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pyarrow as pa
import pyarrow.flight
import pymysql
import pytest
import requests

from lakegate.gateway.peers.trust import mutual_tls
from lakegate.proxy.flight import messages
from tests.fronts.drivers import mysql, rows
from tests.mcp.support import TOKENS, connect, users
from tests.waiting import eventually

SLEEP = "SELECT pg_sleep(600)"
MANY = "SELECT o.id * 1000 + u.id FROM shop.orders o, shop.users u"
CANCEL_REQUEST = 80877102


def running_on(server, **login):
    with server.connect(**login) as connection:
        return connection.execute("SELECT query_id FROM lakegate.running WHERE sql = %s", [SLEEP]).fetchall()


def test_a_cancel_request_finds_its_session(pair):
    def cancel(key):
        with socket.create_connection(other.postgres) as wire:
            wire.sendall(struct.pack("!iii", 16, CANCEL_REQUEST, db.info.backend_pid) + key)
            assert wire.recv(1) == b""

    home, other = pair()
    with home.connect() as db, ThreadPoolExecutor() as pool:
        sleeping = pool.submit(db.execute, SLEEP)
        assert eventually(lambda: running_on(other))
        assert (db.info.backend_pid, "active") in other.rows("SELECT pid, state FROM pg_stat_activity")
        key = home.gateway.sessions[db.info.backend_pid].cancel_key
        cancel(bytes(byte ^ 1 for byte in key))
        assert running_on(other)
        cancel(key)
        assert isinstance(sleeping.exception(), psycopg.errors.QueryCanceled)


def test_only_its_owner_or_an_admin_sees_and_stops_a_statement(pair):
    def cancel(user):
        login = {"Authorization": f"Bearer {TOKENS[user]}"}
        return requests.post(
            f"http://{other.http}/api/running/{query_id}/cancel", headers=login, timeout=30
        ).status_code

    home, other = pair(users=users("reader"))
    with home.connect(user="bot", password="p") as db, ThreadPoolExecutor() as pool:
        sleeping = pool.submit(db.execute, SLEEP)
        ((query_id,),) = eventually(lambda: running_on(other, user="boss", password="p"))
        assert running_on(other, user="other", password="p") == []
        with mysql(other, user="other", password="p") as stranger, pytest.raises(pymysql.Error, match="no session"):
            rows(stranger, f"KILL QUERY {db.info.backend_pid}")
        assert (cancel("other"), cancel("boss")) == (404, 200)
        assert isinstance(sleeping.exception(), psycopg.errors.QueryCanceled)
        with mysql(other, user="bot", password="p") as own:
            rows(own, f"KILL {db.info.backend_pid}")
        with pytest.raises(psycopg.errors.AdminShutdown):
            db.execute("SELECT 1")


async def test_an_mcp_handle_works_anywhere_for_its_owner(pair):
    groups = [{"name": "reader", "mcp": {"wait": "100ms"}}]
    home, other = await asyncio.to_thread(pair, users=users("reader"), groups=groups)
    async with connect(home, "reader") as first, connect(other, "reader") as second:
        begun = await first("execute_query", sql="SELECT id, pg_sleep(0.001) FROM shop.users ORDER BY id LIMIT 150")
        page = await second.finish(begun)
        rest = await second("execute_query", cursor=page["next_cursor"])
        assert [row[0] for row in page["rows"] + rest["rows"]] == list(range(1, 151))
        handle = (await first("execute_query", sql=SLEEP))["handle"]
        async with connect(other, "reader", "boss") as admin:
            assert (await admin.error("cancel_query", handle=handle))["sqlstate"] == "34000"
        assert (await second("get_query_status", handle=handle))["status"] == "running"
        assert (await second("cancel_query", handle=handle))["status"] == "cancelled"


def test_trino_pages_come_from_either(pair):
    def submit(sql):
        return requests.post(
            f"http://{servers[0].trino}/v1/statement", sql, timeout=60, headers={"X-Trino-User": "u"}
        ).json()

    def at(server, uri):
        return f"http://{server.trino}/v1/{uri.partition('/v1/')[2]}"

    servers = pair()
    page, turn = submit(MANY), 0
    found = page.get("data", [])
    while uri := page.get("nextUri"):
        page = requests.get(at(servers[(turn := turn + 1) % 2], uri), timeout=60).json()
        found += page.get("data", [])
    assert (turn > 1, len({number for (number,) in found})) == (True, 600_000)
    uri = at(servers[1], submit(MANY)["nextUri"])
    assert requests.get(uri.replace(uri.split("/")[-2], "guessed"), timeout=60).status_code == 404
    assert requests.delete(uri, timeout=60).status_code == 204
    assert requests.get(uri, timeout=60).json()["error"]["errorName"] == "USER_CANCELED"


def test_flight_tokens_tickets_and_prepared_statements_work_anywhere(pair):
    def act(client, name, body):
        return bytes(next(iter(client.do_action(pa.flight.Action(name, body), login))).body)

    def describe(name, **fields):
        return pa.flight.FlightDescriptor.for_command(messages.pack(name, **fields))

    home, other = (pa.flight.connect(f"grpc://{each.flight}") for each in pair(users=users("reader")))
    with home, other:
        login = pa.flight.FlightCallOptions(headers=[home.authenticate_basic_token("bot", "p")])
        request = messages.pack("ActionCreatePreparedStatementRequest", query=f"{MANY} WHERE u.id <= ?")
        prepared = messages.unpack(act(home, "CreatePreparedStatement", request))[1]
        command, values = describe("CommandPreparedStatementQuery", handle=prepared.handle), pa.table({"n": [100]})
        with other.do_put(command, values.schema, login)[0] as writer:
            writer.write_table(values)
        (endpoint,) = other.get_flight_info(command, login).endpoints
        assert len(home.do_get(endpoint.ticket, login).read_all()[0].unique()) == 300_000
        info = home.get_flight_info(describe("CommandStatementQuery", query=SLEEP), login)
        act(other, "CancelQuery", messages.pack("ActionCancelQueryRequest", info=info.serialize()))
        with pytest.raises(pa.ArrowException, match="cancelled"):
            home.do_get(info.endpoints[0].ticket, login).read_all()


def test_a_console_login_holds_and_ends_everywhere(pair):
    def status(server, path="running", method="GET", ending=""):
        login = {"Authorization": f"Bearer {issued}{ending}"}
        return requests.request(method, f"http://{server.http}/api/{path}", headers=login, timeout=30).status_code

    home, other = pair(users=users("reader"))
    login = {"user": "bot", "password": "p"}
    issued = requests.post(f"http://{home.http}/api/login", json=login, timeout=30).json()["token"]
    assert (status(other), status(other, "logout", "POST")) == (200, 200)
    assert (status(home), status(home, ending="="), status(other)) == (401, 401, 401)


def test_a_commit_is_seen_at_once_everywhere(pair, local_catalog):
    home, other = pair(local_catalog, groups=[{"name": "g", "guards": []}], cache={"max_staleness": "1h"})
    with home.connect() as db:
        db.execute("CREATE TABLE t (n int)")
        for number in range(1, 4):
            db.execute("INSERT INTO t VALUES (%s)", [number])
            assert other.rows("SELECT count(*) FROM t") == [(number,)]
        db.execute("ALTER TABLE t RENAME TO u")
    assert other.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("u",)]
    with pytest.raises(psycopg.errors.UndefinedTable):
        other.rows("SELECT count(*) FROM t")


def test_the_peers_port_answers_only_those_with_the_states_key(pair):
    def call(context):
        request = f"POST /{node.number}/sessions HTTP/1.0\r\nContent-Length: 14\r\n\r\n" + '{"owner":null}'
        try:
            with socket.create_connection((host, port)) as plain, context.wrap_socket(plain) as wire:
                wire.sendall(request.encode())
                return wire.recv(12)
        except OSError:
            return b""

    _, other = pair()
    (node,) = other.gateway.peers.others.values()
    host, port = node.address.split(":")
    stranger, anonymous = mutual_tls(bytes(32), is_server=False), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for context in (stranger, anonymous):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        assert call(context) == b""
    assert call(mutual_tls(other.gateway.journal.memory.secret("peers"), is_server=False)) == b"HTTP/1.1 200"
