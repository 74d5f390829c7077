"""The path to a ClickHouse server: the real driver, against a stand-in that speaks HTTP in front of the real chdb."""

from contextlib import closing

import psycopg
import pytest

from lakegate.engines import EngineSetup
from lakegate.engines.clickhouse import ClickHouse
from lakegate.errors import ConfigError, EngineDown
from tests.engines.conformance import Conformance, Subject
from tests.engines.test_clickhouse import HINT, engines, is_running, shop_on_clickhouse
from tests.servers.clickhouse import PASSWORD, TOKEN, USER, clickhouse_stand_in


@pytest.fixture(scope="module")
def stand_in():
    with clickhouse_stand_in() as server:
        yield server


@pytest.fixture(scope="module")
def subject(stand_in, shop_catalog, tmp_path_factory):
    def told(mark):
        return next(request["log_comment"] for request in stand_in.requests() if mark in request["sql"])

    with shop_on_clickhouse(
        shop_catalog, tmp_path_factory.mktemp("server"), url=stand_in.url, shares_disk=True
    ) as server:
        engine = server.gateway.engines["columnar"]
        yield Subject(
            server,
            "columnar",
            0.77,
            lambda mark: is_running(engine, mark),
            told,
            unreachable=lambda port: {"type": "clickhouse", "url": f"http://127.0.0.1:{port}"},
        )


@pytest.mark.heavy
class TestStandIn(Conformance):
    @pytest.mark.heavy
    def test_every_answer_is_postgresqls(self, subject, oracle, mark):
        super().test_every_answer_is_postgresqls(subject, oracle, mark)

    @pytest.mark.heavy
    def test_generated_expressions(self, subject, oracle):
        """One seed is enough, since the SQL is the same as for chdb."""
        super().test_generated_expressions(subject, oracle, seed=0)


def test_an_error_after_the_first_rows_is_not_taken_for_their_end(subject):
    sql = "SELECT 1 / (n - 900000) FROM generate_series(1, 1000000) n, (SELECT min(id) FROM shop.edges) e"
    with subject.server.connect() as connection, connection.transaction(), connection.cursor("rows") as cursor:
        assert len(cursor.execute(sql + HINT).fetchmany(10)) == 10
        with pytest.raises(psycopg.errors.DivisionByZero):
            cursor.fetchall()


def test_local_tables_are_declined_unless_it_shares_the_disk(stand_in, serve, shop_catalog):
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="does not share"):
        serve(shop_catalog, engines=engines(url=stand_in.url)).rows("SELECT id FROM shop.edges" + HINT)


def engine(**options):
    return closing(ClickHouse(options, EngineSetup("columnar", ("lake",), None, 4)))


@pytest.mark.parametrize("way", ["password", "token", "client_certificate"])
def test_logs_in_over_tls(stand_in, way):
    secret = {"password": PASSWORD, "token": TOKEN, "client_certificate": stand_in.client_certificate}[way]
    with engine(url=stand_in.https_url, ca_file=stand_in.ca_file, user=USER, **{way: secret}) as server:
        server.ping()
        assert server.check().endswith(f"at {stand_in.https_url}")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"password": "hunter2"}, "refused lakegate's login"),
        ({"password": None, "token": "hunter2"}, "refused lakegate's login"),
        ({"ca_file": None}, "has a certificate that is not trusted"),
        ({"settings": {"no_such_setting": 1}}, "refused the setting no_such_setting"),
    ],
)
def test_a_failed_check_names_the_cause_and_no_secret(stand_in, caplog, change, message):
    login = {"url": stand_in.https_url, "ca_file": stand_in.ca_file, "user": USER, "password": PASSWORD}
    with engine(**login | change) as server, pytest.raises(EngineDown, match=f'engine "columnar" {message}') as caught:
        server.check()
    assert not [secret for secret in ("hunter2", PASSWORD) if secret in str(caught.value) + caplog.text]


@pytest.mark.parametrize(
    ("options", "key", "message"),
    [
        ({"password": "hunter2"}, ("password",), "needs url"),
        ({"url": "http://127.0.0.1", "password": "hunter2"}, ("password",), "https://"),
        ({"url": "https://me:hunter2@127.0.0.1"}, ("url",), "not in the URL"),
        ({"url": "https://127.0.0.1", "password": "hunter2", "token": "hunter2"}, ("token",), "no password"),
        ({"url": "https://127.0.0.1", "spill_directory": "."}, ("spill_directory",), "embedded"),
        ({"settings": {"join_use_nulls": 0}}, ("settings", "join_use_nulls"), "sets this itself"),
    ],
)
def test_a_wrong_option_is_named(options, key, message):
    with pytest.raises(ConfigError, match=message) as caught:
        engine(**options)
    assert caught.value.key == key
    assert "hunter2" not in caught.value.message
