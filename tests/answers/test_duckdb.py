"""Every statement of the suite on embedded DuckDB, with real PostgreSQL as the oracle."""

import gc
import sys
from pathlib import Path

import psycopg
import pytest

from tests.answers.compare import ask, difference, statement_files, statements
from tests.answers.generator import expressions, nested, tosses
from tests.fixtures.gateway import running_gateway

GUARDS = ["read_only", {"type": "cost_estimate", "max_scanned_bytes": "1GB"}]
ROUTINES = Path(__file__).with_name("test_routines.sql").read_text().splitlines()[1:]
NUMBERS = ", ".join(map(str, range(-300, 29_700, 3)))
EMAILS = ", ".join(f"'person{number}@mail.example'" for number in range(0, 3000, 3))
PAIRS = ", ".join(f"({number}, 'row {number % 7}')" for number in range(1200, 0, -1))
ODD_PAIRS = r"""(-1, 'O''Neil'), (NULL, NULL), (2, ''), (3, '"\ 李😀'), (4, 'null'), (5, E'\n\x01'), (6, '[1]')"""
KEYS = ", ".join(f"({number}, {number % 4})" for number in range(-100, 500))
DAYS = nested("date_trunc('day', # + interval '25 hours')", "to_timestamp(nullif(id, 3) * 9999)", 25)
DAY_SPANS = "id * interval '1 day'"
REMAINDERS = nested("(# * 1.5 % (id / 0.5))", "id / 4.0", 25)
THIRDS = nested("(# / 1.01)::int", "nullif(id, 3)", 25)
OPERANDS = nested("(# = ANY (ARRAY[i = 0, id = 2]))", "(id > 3)", 25)
LONG = {
    "keys": f"SELECT id FROM shop.orders WHERE (id, quantity) IN ({KEYS}) ORDER BY 1",
    "null keys": f"SELECT id, (id, i) IN ({KEYS}), (id, i) NOT IN ({KEYS}, (NULL, 0)) FROM shop.edges ORDER BY 1",
    "terms": f"SELECT id FROM shop.edges WHERE {' AND '.join(f'i <> {number}' for number in range(1, 300))} ORDER BY 1",
    "guarding terms": f"SELECT count(*) FROM shop.orders WHERE {'id = 2 OR ' * 300} 9 / (id - 2) > 0",
    "nested times": f"SELECT {DAYS}, count(*) FROM shop.orders WHERE id < 30 GROUP BY {DAYS} ORDER BY 1",
    "nested quotients": f"SELECT sum({THIRDS}), {THIRDS.replace('id', '(SELECT 77)')} FROM shop.orders",
    "nested operands": f"SELECT id, {OPERANDS} FROM shop.edges ORDER BY 1",
    "nested arrays": f"SELECT id, {nested('((id > 1) = ANY (ARRAY[#]))', 'i = 0', 25)} FROM shop.edges ORDER BY 1",
    "nested nullif": f"SELECT {nested('nullif(#, quantity)', 'id', 10)} FROM shop.orders WHERE id < 9 ORDER BY id",
    "nested remainders": f"SELECT {REMAINDERS} FROM shop.orders WHERE id IN (1, 2) ORDER BY id",
    "nested extremes": f"SELECT {nested('(SELECT min(#) FROM shop.users WHERE id = 1)', DAY_SPANS, 7)}",
    "sum": f"SELECT {' + '.join(['id - quantity'] * 400)} FROM shop.orders WHERE id = 2",
    "numbers": f"SELECT id IN ({NUMBERS}), count(*) FROM shop.orders GROUP BY 1 ORDER BY 1",
    "texts": f"SELECT count(*) FROM shop.users WHERE email NOT IN ({EMAILS}) AND name IN ({EMAILS}, 'O''Neil', '李雷')",
    "nulls": f"SELECT id, i IN ({NUMBERS}, NULL), big = ANY ('{{{NUMBERS}}}') FROM shop.edges ORDER BY 1",
    "values": f"SELECT n, t, row_number() OVER () FROM (VALUES {PAIRS}, {ODD_PAIRS}) v(n, t) ORDER BY 3",
    "joined values": f"SELECT t, quantity FROM shop.orders JOIN (VALUES {PAIRS}) v(n, t) ON n = id ORDER BY id",
    "wide values": f"VALUES {PAIRS}, (5000000000, 'big') UNION ALL SELECT 1, 'a' ORDER BY 1, 2",
    "decimal values": f"SELECT sum(n), max(t) FROM (VALUES {PAIRS}, (0.5, 'half')) v(n, t)",
    "computed values": f"SELECT sum(n), max(t) FROM (VALUES {PAIRS}, (1 + 2, 'x' || 'y'), (7, upper('z'))) v(n, t)",
    "overflowing values": f"SELECT sum(n) FROM (VALUES {PAIRS}, (2147483647 + 1, 'over')) v(n, t)",
}
# By seed and place: only one side computes a failing part whose value cannot change the answer.
NEEDLESS_ERRORS = {(4, 110), (5, 147), (6, 198), (12, 11), (14, 33), (15, 66)}


@pytest.fixture(scope="module")
def lakegate(shop_catalog, tmp_path_factory):
    settings = {**shop_catalog.config, "cache": {"results": False}, "groups": [{"name": "shop", "guards": GUARDS}]}
    with running_gateway(tmp_path_factory.mktemp("server"), settings) as server, server.connect() as connection:
        yield connection


@pytest.fixture(scope="module")
def real(oracle):
    with psycopg.connect(oracle, autocommit=True) as connection:
        yield connection


@pytest.mark.parametrize("sql", [sql for name in statement_files() for sql in statements(name)] + ROUTINES)
def test_gives_the_answer_of_postgresql(lakegate, real, sql):
    expected = ask(real, sql)
    assert difference(ask(lakegate, sql), expected) is None
    # The second run takes the cached plan, and fetches a small result another way.
    assert difference(ask(lakegate, sql), expected) is None


@pytest.fixture
def deep_recursion():
    """As `lakegate serve` allows."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(10_000)
    yield
    sys.setrecursionlimit(before)


@pytest.mark.parametrize("name", LONG)
def test_long_statements_give_the_answer_of_postgresql(lakegate, real, deep_recursion, name):
    assert difference(ask(lakegate, LONG[name]), ask(real, LONG[name])) is None


def test_the_plan_of_long_values_takes_new_ones(lakegate, real):
    for last in ("7, 'a'", "8, 'b'", "2147483648, 'c'", "9223372036854775808, 'd'"):
        sql = f"SELECT sum(n), min(t) FROM (VALUES {PAIRS}, ({last})) v(n, t)"
        assert difference(ask(lakegate, sql), ask(real, sql)) is None


@pytest.mark.parametrize("shape", [f"SELECT 1 IN ({NUMBERS})", f"VALUES {PAIRS}"], ids=["in", "values"])
def test_a_long_list_leaves_little_for_the_cycle_collector(lakegate, shape):
    gc.collect()
    gc.disable()
    try:
        lakegate.execute(f"SELECT count(*) AS never_planned FROM ({shape}) AS s")
        lakegate.execute("SELECT 1")
        assert gc.collect() < 1000
    finally:
        gc.enable()


@pytest.mark.parametrize("seed", [1, 2, 3, *(pytest.param(seed, marks=pytest.mark.heavy) for seed in range(4, 17))])
def test_generated_statements_give_the_answer_of_postgresql(lakegate, real, seed):
    generated = [sql for at, sql in enumerate(expressions(seed, 250)) if (seed, at) not in NEEDLESS_ERRORS]
    found = {sql: difference(ask(lakegate, sql), ask(real, sql)) for sql in generated}
    assert {sql: how for sql, how in found.items() if how} == {}


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.heavy) for seed in range(2, 6))])
def test_a_random_argument_is_drawn_once(lakegate, seed):
    """Drawn twice, it could give a value that neither of its two gives."""
    wrong, compared = [], 0
    for form in tosses(seed):
        sql = f"SELECT {form} FROM shop.orders WHERE id <= 200"
        drawn, known = (ask(lakegate, sql.replace("WHEN #", f"WHEN {test}")) for test in ("random() < 0.5", "id < 9"))
        if not (drawn.is_declined or known.sqlstate):
            compared += 1
            wrong += [form] * (set(drawn.rows) != set(known.rows))
    assert wrong == [], "\n".join(wrong)
    assert compared > 400
