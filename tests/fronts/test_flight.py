"""What only the Flight SQL port has."""

import datetime as dt
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import adbc_driver_manager
import pyarrow as pa
import pyarrow.flight
import pytest

from lakegate.proxy.flight import messages
from tests.fixtures.shop import tables
from tests.fronts.drivers import LISTEN, SLOW, flight, recorded, rows, wait_until_running
from tests.waiting import eventually

MANY = "SELECT o.id, u.id AS other, g FROM shop.orders o, shop.users u, generate_series(1, 20) g"


def ask(server, sql, **headers):
    """With no Flight SQL driver in between."""
    client = pa.flight.connect(f"grpc://{server.flight}")
    options = pa.flight.FlightCallOptions(headers=[(name.encode(), value.encode()) for name, value in headers.items()])
    command = pa.flight.FlightDescriptor.for_command(messages.pack("CommandStatementQuery", query=sql))
    return client, client.get_flight_info(command, options)


def test_gives_the_tables_own_arrow_types(server):
    with flight(server) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT * FROM shop.orders ORDER BY id")
        assert cursor.fetch_arrow_table() == tables()["orders"]
        assert cursor.adbc_execute_schema("SELECT * FROM shop.orders") == tables()["orders"].schema


def test_takes_parameters_of_each_type(server):
    moment = dt.datetime(2024, 1, 2, 3, 4, 5, 6)
    values = (
        2**40,
        2.5,
        Decimal("1.50"),
        "it's ?",
        b"\0\xff",
        moment,
        moment.replace(tzinfo=dt.UTC),
        moment.date(),
        True,
        None,
    )
    with flight(server) as connection:
        assert rows(connection, f"SELECT {', '.join('?' * len(values))}", values) == [values]
        assert rows(connection, "SELECT $2 + $1, count(*) FROM shop.users WHERE id = ANY($3)", (1, 2, [5, 6])) == [
            (3, 2)
        ]
        assert rows(connection, "SELECT doc::jsonb ? 'a' FROM shop.edges WHERE id=?", (1,)) == [(True,)]


def test_many_rows_of_parameters_are_one_commit(writable):
    with flight(writable, None, {"schema": "shop"}) as connection, connection.cursor() as cursor:
        cursor.executemany("INSERT INTO notes VALUES (?, ?)", [(1, "a"), (2, None)])
        assert cursor.rowcount == 2
        with pytest.raises(adbc_driver_manager.Error, match="23502"):
            cursor.executemany("INSERT INTO notes VALUES (?, ?)", [(3, "c"), (None, "d")])
        assert rows(connection, 'SELECT count(*), (SELECT count(*) FROM "notes$snapshots") AS n FROM notes') == [(2, 1)]
        with pytest.raises(adbc_driver_manager.NotSupportedError, match="settings go in headers"):
            cursor.execute("SET write_branch = 'lost'")
    with writable.connect() as connection:
        connection.execute("CREATE TABLE shop.nested (places array<struct<city text>>)")
        connection.execute("""INSERT INTO shop.nested VALUES ('[{"city": "Bonn"}]')""")
    with flight(writable) as connection:
        assert rows(connection, "SELECT * FROM shop.nested") == [([{"city": "Bonn"}],)]


def test_takes_the_groups_dialect(shop_catalog, serve):
    server = serve(shop_catalog, listen=LISTEN, groups=[{"name": "reader", "dialect": "mysql"}])
    with flight(server) as connection:
        assert rows(connection, "SELECT 7 / ?", (2,)) == [(Decimal("3.5"),)]
        assert connection.adbc_get_table_schema("users", db_schema_filter="shop") == tables()["users"].schema


def test_lists_what_the_guards_leave(server):
    with flight(server, "guarded") as connection:
        assert connection.adbc_get_info()["vendor_name"] == "lakegate"
        assert connection.adbc_get_table_types() == ["TABLE", "VIEW"]
        objects = connection.adbc_get_objects(catalog_filter="guarded", db_schema_filter="shop").read_all().to_pylist()
    (schema,) = next(each for each in objects if each["catalog_name"] == "guarded")["catalog_db_schemas"]
    listed = {
        each["table_name"]: [column["column_name"] for column in each["table_columns"]]
        for each in schema["db_schema_tables"]
    }
    assert list(listed) == ["orders", "users"]
    assert listed["users"] == [name for name in tables()["users"].column_names if name != "ssn"]


def test_a_running_statement_is_cancelled(server):
    agent = uuid.uuid4().hex
    with (
        flight(server, headers={"agent-id": agent}) as connection,
        connection.cursor() as cursor,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(cursor.execute, SLOW)
        wait_until_running(server, agent)
        cursor.adbc_cancel()
        assert isinstance(running.exception(30), adbc_driver_manager.Error)
    assert recorded(server, agent) == [("cancelled",)]


def test_a_result_is_cancelled_while_it_is_read(server):
    client, info = ask(server, MANY, database="reader", agent_id=(agent := uuid.uuid4().hex))
    stream = client.do_get(info.endpoints[0].ticket)
    stream.read_chunk()
    (reply,) = client.do_action(("CancelFlightInfo", messages.encode("CancelFlightInfoRequest", info=info.serialize())))
    assert bytes(reply.body) == b"\x08\x01"
    with pytest.raises(pa.ArrowException, match="user request"):
        list(stream)  # read_all would take a cancelled call for Ctrl-C
    assert recorded(server, agent) == [("cancelled",)]


def test_a_slow_query_gets_its_ticket_at_once(server):
    client, info = ask(server, SLOW, database="reader", agent_id=(agent := uuid.uuid4().hex))
    list(client.do_action(("CancelFlightInfo", messages.encode("CancelFlightInfoRequest", info=info.serialize()))))
    assert recorded(server, agent) == [("cancelled",)]


def test_a_slow_query_keeps_its_columns_and_warning(server, monkeypatch):
    monkeypatch.setattr("lakegate.proxy.flight.statements._PATIENCE_SECONDS", 0)
    with flight(server, "guarded") as connection, connection.cursor() as cursor:
        cursor.execute("SELECT id, random() AS chance FROM shop.users")
        table = cursor.fetch_arrow_table()
    assert (len(table), table.column_names) == (50, ["id", "chance"])
    assert b"max_rows = 50" in table.schema.metadata[b"lakegate.warnings"]


def test_an_unread_result_expires(shop_catalog, serve):
    server = serve(shop_catalog, listen=LISTEN, limits={"stalled_reader_timeout": 1})
    client, info = ask(server, MANY)
    assert eventually(lambda: not server.gateway.sessions)
    with pytest.raises(KeyError, match="left for too long"):
        client.do_get(info.endpoints[0].ticket)
    with pytest.raises(pa.ArrowInvalid, match="not a Flight SQL message"):
        client.do_get(pa.flight.Ticket(b"\xff"))


def test_a_long_result_that_is_cut_ends_with_its_warning(shop_catalog, serve):
    groups = [{"name": "reader", "guards": [{"type": "row_limit", "max_rows": 2_000_000}]}]
    client, info = ask(serve(shop_catalog, listen=LISTEN, groups=groups), MANY)
    chunks = list(client.do_get(info.endpoints[0].ticket))
    assert sum(len(chunk.data) for chunk in chunks) == 2_000_000
    assert b"max_rows = 2000000" in bytes(chunks[-1].app_metadata)
