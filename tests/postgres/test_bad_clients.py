"""Whatever one client sends, the others are served."""

import struct

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lakegate.proxy.postgres.messages import Decoder, ProtocolError
from tests.answers.generator import nested
from tests.postgres import wire
from tests.postgres.wire import SYNC, Wire, message, outline, query, startup

MALFORMED = {
    "unknown type": message(b"?", b"x"),
    "length too small": b"Q\0\0\0\1",
    "negative length": b"Q\xff\xff\xff\xff",
    "no terminator": message(b"Q", b"SELECT 1"),
    "zero byte in the text": message(b"Q", b"SELECT 1\0; SELECT 2\0"),
    "cut-off Parse": message(b"P", b"\0SELECT 1\0\0\2\0\0"),
    "parameter beyond the end": message(b"B", b"\0\0\0\0\0\1\0\0\1\0x\0\0"),
    "Describe of neither kind": message(b"D", b"X\0"),
    "a password after login": message(b"p", b"secret\0"),
    "huge Execute": b"E\x7f\xff\xff\xff",
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_message_ends_only_its_own_connection(shop, name):
    with shop.connect() as other, Wire(*shop.postgres) as client:
        assert outline(client.exchange(MALFORMED[name])) == [("E", "08P01")]
        assert client.receive() is None
        assert other.execute("SELECT 1").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("packet", "sqlstate"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "08P01"),
        (startup(version=2 << 16, user="a"), "08P01"),
        (startup(database="shop"), "28000"),
        (startup(user="a", database="nope"), "3D000"),
        (startup(user="a", database="shop", options="-x"), "42601"),
        (startup(user="a", database="shop", nope="1"), "42704"),
        (startup(user="a", database="shop", client_encoding="LATIN1"), "22023"),
    ],
)
def test_a_bad_startup_is_refused(shop, packet, sqlstate):
    with Wire(*shop.postgres, log_in=False) as client:
        assert outline(client.exchange(packet))[-1] == ("E", sqlstate)


def test_encryption_and_newer_protocols_are_negotiated_down(shop):
    with Wire(*shop.postgres, log_in=False) as client:
        for code in (80877104, 80877103):
            client.socket.sendall(struct.pack("!ii", 8, code))
            assert client.read(1) == b"N"
        replies = client.exchange(startup(3 << 16 | 2, user="a", database="shop", **{"_pq_.new": "1"}))
    assert replies[0] == ("v", struct.pack("!ii", 3 << 16, 1) + b"_pq_.new\0")
    assert replies[-1] == ("Z", b"I")


def test_bad_utf8_fails_the_statement(shop):
    with Wire(*shop.postgres) as client:
        assert outline(client.exchange(message(b"Q", b"SELECT '\xff'\0"))) == [("E", "22021"), ("Z", b"I")]


def test_a_statement_past_the_limit_is_refused_before_it_has_arrived(shop_catalog, serve):
    server, long = serve(shop_catalog, limits={"max_statement_size": "10kB"}), query(f"SELECT '{'x' * 500_000}'")
    with Wire(*server.postgres) as client:
        assert outline(client.exchange(long[:100])) == [("E", "54000"), ("Z", b"I")]
        assert ("C", b"SELECT 1\0") in client.exchange(long[100:], query("SELECT 1"))


def test_a_client_that_never_logs_in_is_dropped(shop_catalog, serve):
    with Wire(*serve(shop_catalog, limits={"login_timeout": "50ms"}).postgres, log_in=False) as client:
        assert outline(client.exchange()) == [("E", "57014")]


def test_a_long_pipeline_is_answered_in_order(shop):
    with shop.connect() as connection, connection.pipeline():
        cursors = [connection.execute("SELECT %s::int", [number % 7]) for number in range(1500)]
        assert [cursor.fetchone()[0] for cursor in cursors] == [number % 7 for number in range(1500)]


@pytest.mark.parametrize(
    "sql", ["SELECT " + "(" * 5000 + "1" + ")" * 5000, "SELECT " + "NOT " * 5000 + "true"], ids=len
)
def test_deep_nesting_is_refused(shop, sql):
    with pytest.raises(psycopg.errors.StatementTooComplex):
        shop.rows(sql)


@pytest.mark.parametrize(
    "form",
    [
        "nullif(#, quantity)",
        "CASE # WHEN 1 THEN 1 WHEN quantity THEN 2 END",
        "(# BETWEEN SYMMETRIC 1 AND quantity)::int",
        "((#, quantity) IN ((1, 2), (1, 3)))::int",
        "width_bucket(#, 0, 10, 5)",
        "(SELECT # AS x GROUP BY x ORDER BY x)",
        "#::text::int",
        "length((#::text::json ->> 'a'))",
    ],
)
def test_a_statement_that_doubles_at_each_level_is_refused(shop, form):
    with pytest.raises(psycopg.errors.StatementTooComplex, match="in a subquery"):
        shop.rows(f"SELECT {nested(form, 'id::int', 35)} FROM shop.orders")


@pytest.mark.parametrize(
    "sql", ["SELECT 1 FROM t" + " JOIN t" * 60, f"SELECT {nested('(SELECT 1 LIMIT #)', '1', 60)}"], ids=len
)
def test_a_statement_that_the_parser_would_try_for_ever_is_refused(shop, sql):
    with pytest.raises(psycopg.errors.StatementTooComplex, match="too hard to parse"):
        shop.rows(sql)


def test_many_large_expansions_are_refused_like_one(shop):
    column = nested("nullif(#, quantity)", "id", 12)
    with pytest.raises(psycopg.errors.StatementTooComplex):
        shop.rows(f"SELECT {', '.join([column] * 100)} FROM shop.orders")


def test_views_that_double_at_each_level_are_refused(local_catalog, serve):
    with serve(local_catalog, groups=[{"name": "g", "guards": []}]).connect() as db:
        db.execute("CREATE TEMP VIEW v0 AS SELECT 1 AS n")
        for name, inner, uses in (("v1", "v0", 20), ("v2", "v1", 20)):
            db.execute(f"CREATE TEMP VIEW {name} AS {' UNION ALL '.join([f'TABLE {inner}'] * uses)}")
        assert db.execute("SELECT sum(n) FROM v2").fetchall() == [(400,)]
        with pytest.raises(psycopg.errors.StatementTooComplex, match="reads views more than 2000 times"):
            db.execute(" UNION ALL ".join(["TABLE v2"] * 1000))


def decode(pieces):
    decoder, found = Decoder(), []
    for piece in pieces:
        decoder.feed(piece)
        found += iter(decoder.next, None)
    return found


def test_the_decoder_gives_the_same_a_byte_at_a_time():
    parts = [
        startup(user="a"),
        query("SELECT 1"),
        wire.parse("SELECT $1", "s", [23]),
        wire.bind(b"1", None),
        wire.execute(),
        SYNC,
    ]
    stream = b"".join(parts)
    assert len(decode([stream])) == len(parts)
    assert decode([stream]) == decode(stream[at : at + 1] for at in range(len(stream)))


@given(st.sampled_from([b"Q", b"P", b"B", b"D", b"E", b"C"]), st.lists(st.sampled_from(b"\0\0\0\1\2SP\xff")).map(bytes))
def test_garbage_is_a_message_or_a_protocol_error(kind, body):
    try:
        assert len(decode([startup(user="a"), message(kind, body)])) == 2
    except ProtocolError as error:
        assert error.sqlstate == "08P01"
