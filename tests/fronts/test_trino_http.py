"""What only the Trino port has."""

import datetime as dt
import uuid
from decimal import Decimal

import pytest
import requests
from trino.exceptions import TrinoUserError

from tests.fronts.drivers import LISTEN, SLOW, recorded, rows, trino_http
from tests.waiting import eventually

MANY = "SELECT o.id, u.id, repeat_ FROM shop.orders o, shop.users u, (VALUES 1, 2, 3, 4) v(repeat_)"


def submit(server, sql, **headers):
    headers = {f"X-Trino-{name}": value for name, value in {"Catalog": "reader", **headers}.items()}
    return requests.post(f"http://{server.trino}/v1/statement", sql, headers=headers, timeout=60)


def get(uri):
    return requests.get(uri, timeout=60)


def test_a_page_can_be_asked_for_twice(server):
    page = submit(server, "SELECT o.id * 1000 + u.id FROM shop.orders o, shop.users u").json()
    found, uris = page.get("data", []), []
    while uri := page.get("nextUri"):
        page = get(uri).json()
        assert get(uri).json() == page
        found += page.get("data", [])
        uris.append(uri)
    assert len(found) == len({number for (number,) in found}) == 600_000
    assert page["stats"]["state"] == "FINISHED"
    assert get(uris[0]).status_code == 410
    assert get(uris[-1].replace(uris[-1].split("/")[-2], "guessed")).status_code == 404


@pytest.mark.parametrize("sql", [SLOW, MANY])
def test_cancel(server, sql):
    agent = uuid.uuid4().hex
    uri = submit(server, sql, Session=f"agent_id={agent}").json()["nextUri"]
    uri = get(uri).json()["nextUri"]
    assert requests.delete(uri, timeout=60).status_code == 204
    assert get(uri).json()["error"]["errorName"] == "USER_CANCELED"
    assert recorded(server, agent) == [("cancelled",)]


def test_an_abandoned_query_expires(shop_catalog, serve):
    server = serve(shop_catalog, listen=LISTEN, limits={"stalled_reader_timeout": 1})
    uri = submit(server, SLOW, Session="agent_id=gone").json()["nextUri"]
    assert eventually(lambda: not server.gateway.sessions)
    assert recorded(server, "gone") == [("cancelled",)]
    assert get(uri).status_code == 404


def test_the_session_travels_in_headers(server):
    agent, connection = f"{uuid.uuid4().hex} a=b,c", trino_http(server, None)
    assert rows(connection, "SHOW CATALOGS") == [("guarded",), ("reader",)]
    rows(connection, "USE guarded.shop")
    rows(connection, f"SET SESSION agent_id = '{agent}'")
    assert rows(connection, "SELECT count(*), current_schema, current_catalog FROM users") == [(199, "shop", "guarded")]
    assert recorded(server, agent, "group_name") == [("guarded",)]
    assert rows(connection, "SHOW TABLES") == [("orders",), ("users",)]
    assert rows(connection, "SHOW SCHEMAS LIKE 's%'") == [("shop",)]
    assert rows(connection, "DESCRIBE orders")[4] == ("total", "decimal(12,2)", "", "")
    rows(connection, "RESET SESSION agent_id")
    assert ("agent_id", "") in [row[:2] for row in rows(connection, "SHOW SESSION")]
    for sql in ("SET SESSION nothing = 1", "USE nothing", "START TRANSACTION", "DESCRIBE edges"):
        with pytest.raises(TrinoUserError):
            rows(connection, sql)


@pytest.mark.parametrize("in_headers", [True, False])
def test_prepared_statements(server, in_headers):
    moment = dt.datetime(2024, 1, 2, 3, 4, 5, 6)
    values = [
        1,
        2.5,
        Decimal("1.50"),
        "it's ?",
        b"\0\xff",
        moment,
        moment.replace(tzinfo=dt.UTC),
        moment.date(),
        [1, 2],
        None,
    ]
    connection = trino_http(server, legacy_prepared_statements=in_headers)
    assert rows(connection, f"SELECT {', '.join('?' * len(values))}", values) == [tuple(values)]
    assert rows(connection, "SELECT 1 -? FROM shop.users LIMIT ?", [-1, 1]) == [(2,)]
    described = connection.cursor().describe("SELECT id, total / 2 FROM shop.orders WHERE status = ?")
    assert [(each.name, each.type) for each in described] == [("id", "bigint"), ("_col1", "decimal(38,2)")]


def test_nested_values_keep_their_types(writable):
    with writable.connect() as connection:
        connection.execute("CREATE TABLE shop.nested (place struct<city text, zip int>, counts map<text, int>)")
        connection.execute("""INSERT INTO shop.nested VALUES ('{"city": "Bonn", "zip": 5}', '{"a": 1}')""")
    ((place, counts),) = rows(trino_http(writable), "SELECT * FROM shop.nested")
    assert (place.city, place.zip, counts) == ("Bonn", 5, {"a": 1})


def test_a_bad_request_is_told_why(server):
    assert "UTF-8" in submit(server, b"SELECT '\xff'").text
    assert submit(server, "").json()["error"]["errorName"] == "SYNTAX_ERROR"
    assert submit(server, "EXECUTE nothing").json()["error"]["errorName"] == "NOT_FOUND"
