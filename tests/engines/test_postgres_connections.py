"""The PostgreSQL engine's options, its logins to a real server, a real PgBouncer, and a server that goes away."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import trustme

from lakegate.engines import EngineSetup
from lakegate.engines.postgres import Postgres
from lakegate.errors import ConfigError, EngineDown
from tests.answers.compare import ask
from tests.servers.pgbouncer import pgbouncer_server
from tests.servers.postgres import postgres_server
from tests.waiting import eventually

TABLES = {"crm.*": "public.*"}
RULES = """
host all postgres 127.0.0.1/32 trust
host all by_password 127.0.0.1/32 scram-sha-256
hostssl all by_certificate 127.0.0.1/32 cert
"""
SCHEMA = """
CREATE TABLE numbers AS SELECT n, ARRAY[n, 0]::int2[] AS pair FROM generate_series(1, 3000) AS n;
CREATE VIEW slow AS SELECT 1 AS id FROM pg_sleep(600);
CREATE ROLE by_password LOGIN PASSWORD 'p@ss/wörd' IN ROLE pg_read_all_data;
CREATE ROLE by_certificate LOGIN IN ROLE pg_read_all_data;
"""
SLEEPERS = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"


def engine(url="postgresql://me@127.0.0.1:1/crm", **options):
    return closing(Postgres({"url": url, "tables": TABLES, **options}, EngineSetup("ops", ("lake",), None, 4)))


@pytest.mark.parametrize(
    ("options", "key", "message"),
    [
        ({"url": "mysql://me:hunter2@127.0.0.1/crm"}, ("url",), "expected a URL"),
        ({"url": "postgresql://me:hunter2@127.0.0.1:port/crm"}, ("url",), "expected a URL"),
        ({"url": "postgresql://me@127.0.0.1/crm?password=hunter2"}, ("url",), "only parameter is sslmode"),
        ({"url": "postgresql://me:hunter2@127.0.0.1/crm", "password": "hunter2"}, ("password",), "once"),
        ({"tables": {"accounts": "public.accounts"}}, ("tables", "accounts"), "schema.table"),
        ({"tables": {"crm.*": "public.accounts"}}, ("tables", "crm.*"), "both sides"),
        ({"tables": {"lakegate.*": "public.*"}}, ("tables", "lakegate.*"), "own"),
        ({"tables": {"a.b": "x.y", "A.B": "x.z"}}, ("tables", "A.B"), "twice"),
        ({"catalog": "lakke"}, ("catalog",), 'Did you mean "lake"'),
        ({"tls": "verify-ca"}, ("tls",), "needs ca_file"),
        ({"tls": "require", "ca_file": __file__}, ("ca_file",), "no certificate is verified"),
        ({"ca_file": __file__}, ("ca_file",), "PEM"),
        ({"client_certificate": __file__}, ("client_certificate",), "PEM"),
    ],
)
def test_a_wrong_option_is_named(options, key, message):
    with pytest.raises(ConfigError, match=message) as caught:
        engine(**options)
    assert caught.value.key == key
    assert "hunter2" not in caught.value.message


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("certificates"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    client = authority.issue_cert("client.example", common_name="by_certificate")
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    client.private_key_pem.write_to_path(folder / "client.key")
    return folder


@pytest.fixture(scope="module")
def database(files):
    with postgres_server() as server:
        with server.connect() as connection:
            connection.execute(SCHEMA)
            data = Path(connection.execute("SHOW data_directory").fetchone()[0])
            (data / "pg_hba.conf").write_text(RULES)
            for name in ("ca.pem", "server.pem"):
                shutil.copy(files / name, data)
                os.chown(data / name, data.stat().st_uid, -1)
                (data / name).chmod(0o600)
            settings = {"ssl_ca_file": "ca.pem", "ssl_cert_file": "server.pem", "ssl_key_file": "server.pem"}
            for name, value in (settings | {"ssl": "on"}).items():
                connection.execute(f"ALTER SYSTEM SET {name} = '{value}'")
            connection.execute("SELECT pg_reload_conf()")
            eventually(lambda: connection.execute("SHOW ssl").fetchone() == ("on",))
        yield server


CERTIFICATE = {"ca_file": "ca.pem", "client_certificate": "client.pem", "client_key": "client.key"}


@pytest.mark.parametrize(
    ("login", "options", "outcome"),
    [
        ("by_password@127.0.0.1", {"password": "p@ss/wörd", "tls": "disable"}, False),
        ("by_password:p%40ss%2Fw%C3%B6rd@127.0.0.1", {}, True),
        ("by_password@127.0.0.1", {"password": "hunter2"}, "refuses the login: password authentication failed"),
        ("postgres@127.0.0.1", {"tls": "require"}, True),
        ("postgres@127.0.0.1", {"ca_file": "ca.pem"}, True),
        ("postgres@127.0.0.1", {"ca_file": "other.pem"}, "certificate verify failed"),
        ("postgres@127.0.0.1", {"tls": "verify-full"}, "certificate verify failed"),
        ("postgres@localhost", {"ca_file": "ca.pem"}, "mismatch"),
        ("postgres@localhost", {"ca_file": "ca.pem", "tls": "verify-ca"}, True),
        ("by_certificate@127.0.0.1", CERTIFICATE, True),
        ("by_certificate@127.0.0.1", {"ca_file": "ca.pem"}, "requires a valid client certificate"),
    ],
)
def test_logging_in(database, files, login, options, outcome):
    """`outcome` is whether the connection is encrypted, or the error."""
    options = {key: files / value if key in CERTIFICATE else value for key, value in options.items()}
    with engine(f"postgresql://{login}:{database.port}/postgres", **options) as ops:
        if isinstance(outcome, str):
            with pytest.raises(EngineDown, match=outcome) as caught:
                ops.check()
            assert "hunter2" not in str(caught.value)
        else:
            assert ops.check().endswith("with 2 mapped tables")
            sql = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
            assert ops.client.call(lambda connection: connection.fetchval(sql)) is outcome


def test_a_database_in_another_encoding_is_refused(database):
    with database.connect() as connection:
        connection.execute("CREATE DATABASE old TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
    with engine(database.url("old")) as ops, pytest.raises(EngineDown, match="in LATIN1"):
        ops.ping()


@pytest.fixture
def serve_mapped(serve, local_catalog):
    def start(url, **options):
        ops = {"name": "ops", "type": "postgres", "url": url, "tables": TABLES, **options}
        return serve(local_catalog, engines=[{"name": "local", "type": "duckdb"}, ops])

    return start


def test_through_pgbouncer_nothing_is_left_in_the_servers_session(database, serve_mapped):
    with pgbouncer_server(database, "transaction") as pooler, database.connect() as watcher:
        server = serve_mapped(pooler.url())

        def read(least):
            return server.rows("SELECT pair FROM crm.numbers WHERE n > %s ORDER BY n", [least])

        with ThreadPoolExecutor(4) as pool:
            for least, rows in enumerate(pool.map(read, range(12))):
                assert rows == [([n, 0],) for n in range(least + 1, 3001)]
        with closing(server.connect()) as connection:
            connection.pgconn.send_query(b"SELECT * FROM crm.slow")
            eventually(lambda: watcher.execute(SLEEPERS).rowcount)
            connection.cancel_safe()
            eventually(lambda: not watcher.execute(SLEEPERS).rowcount)
        left = "SELECT current_setting('search_path'), count(*) FROM pg_prepared_statements"
        with pooler.connect() as connection:
            assert connection.execute(left).fetchall() == [('"$user", public', 0)]


def test_an_open_cursor_holds_a_connection_until_it_is_closed(database, serve_mapped):
    server = serve_mapped(database.url(), max_connections=1, connect_timeout="1s", request_timeout="1s")
    with server.connect() as one, server.connect() as other:
        with one.transaction(), one.cursor("rows") as cursor:
            cursor.execute("SELECT a.n FROM crm.numbers a, crm.numbers b").fetchone()
            assert ask(other, "SELECT count(*) FROM crm.numbers").sqlstate == "53300"
        assert ask(other, "SELECT count(*) FROM crm.numbers").rows == [("3000",)]


def test_the_pool_survives_a_restart(database, serve_mapped):
    """When one of its processes quits without cleaning up, PostgreSQL ends all the others and starts afresh."""
    server = serve_mapped(database.url())
    with server.connect() as connection:
        assert ask(connection, "SELECT count(*) FROM crm.numbers").rows == [("3000",)]
        with ThreadPoolExecutor(1) as pool, database.connect() as watcher:
            fetch = pool.submit(ask, connection, "SELECT * FROM crm.slow /* engine_hint='local' */")
            eventually(lambda: watcher.execute(SLEEPERS).rowcount)
            os.kill(watcher.info.backend_pid, signal.SIGQUIT)
            assert 'engine "ops" lost its connection' in fetch.result().message
        assert server.gateway.fleet.members["local"]._failures == 0
        eventually(lambda: _answers(database))
        assert eventually(lambda: ask(connection, "SELECT count(*) FROM crm.numbers").rows) == [("3000",)]


def test_a_server_that_goes_silent_is_given_up_on(database):
    with engine(database.url(), connect_timeout="2s", request_timeout="1h") as ops:
        process = ops.client.call(lambda connection: connection.fetchval("SELECT pg_backend_pid()"))
        os.kill(process, signal.SIGSTOP)
        try:
            with pytest.raises(EngineDown, match="did not answer in time"):
                ops.ping()
        finally:
            os.kill(process, signal.SIGCONT)
        ops.ping()


def _answers(database):
    try:
        with database.connect():
            return True
    except psycopg.OperationalError:
        return False
