"""Moving to another engine, and the circuit breaker. Real Trino's death is in tests/engines/test_trino_cluster.py."""

import psycopg
import pytest
import requests

from lakegate.errors import LakegateError, Unsupported
from tests.routing.test_admission import line_up
from tests.waiting import eventually

MANY = "SELECT a.id * 100 + b.id FROM shop.orders a, shop.users b WHERE b.id <= 50 ORDER BY 1"
QUICK_CHECKS = {"routing": {"health": {"interval": "20ms"}, "trials": {"enabled": False}}}


@pytest.mark.parametrize("sqlstate", ["53200", "53000", "58030", "XX000"])
def test_a_read_moves_when_its_engine_fails(rig, sqlstate):
    lake = rig()
    lake.a.error = LakegateError(sqlstate, "it broke")
    assert lake.ask() == lake.ask() == [(8,)]
    moved = [{"engine": "a", "sqlstate": sqlstate, "error": "it broke"}]
    assert lake.recorded("engine, status, router, moved_from") == [
        ("b", "ok", "default", moved),
        ("b", "ok", "adaptive", None),
    ]
    assert not lake.fleet.members["a"].down


def test_real_duckdb_out_of_memory(serve, shop_catalog):
    small = {"name": "small", "type": "duckdb", "memory_limit": "16MB", "spill_limit": 0}
    server = serve(shop_catalog, engines=[small, {"name": "large", "type": "duckdb"}])
    sql = "SELECT count(DISTINCT a.id || '/' || b.id) FROM shop.orders a, shop.orders b WHERE b.id <= 500"
    with pytest.raises(psycopg.errors.OutOfMemory):
        server.rows(sql + " /* engine_hint='small' */")
    assert server.rows(sql + " AND true") == [(1_500_000,)]
    moves = "SELECT engine, moved_from -> 0 ->> 'sqlstate' FROM lakegate.queries WHERE sql ~ 'true$'"
    assert server.rows(moves) == [("large", "53200")]


@pytest.mark.parametrize("sql", ["SELECT 1 / (id - 1) FROM shop.edges", "SELECT s::int FROM shop.edges"])
def test_a_users_own_error_is_not_retried(rig, sql):
    lake = rig()
    for _ in range(4):
        with pytest.raises(psycopg.DataError):
            lake.ask(sql)
    assert (len(lake.a.started), lake.b.started) == (4, [])


def test_a_guards_refusal_in_mid_result_is_not_retried(rig):
    lake = rig(guards=[{"type": "row_limit", "max_rows": 2, "on_exceed": "reject"}])
    with pytest.raises(psycopg.errors.ConfigurationLimitExceeded):
        lake.ask("SELECT id FROM shop.edges")
    assert lake.b.started == []


def test_rows_that_were_read_but_not_sent_are_not_doubled(rig):
    lake = rig(settings={"cache": {"results": True}}, guards=[{"type": "row_limit", "max_rows": 140_000}])
    lake.a.error, lake.a.batches_before_error = LakegateError("58030", "it broke"), 2
    rows = lake.ask(MANY)
    assert rows == [(order * 100 + user,) for order in range(1, 3001) for user in range(1, 51)][:140_000]
    assert lake.recorded("engine, rows") == [("b", 140_000)]


def test_a_read_that_has_sent_rows_fails(rig):
    lake = rig()
    lake.a.error, lake.a.batches_before_error = LakegateError("58030", "it broke"), 2
    with pytest.raises(psycopg.errors.IoError, match="it broke"):
        lake.ask(MANY)
    assert lake.b.started == []


def test_fallback_can_be_forbidden(rig):
    lake = rig(fallback=False)
    lake.a.error = Unsupported("this value")
    assert lake.ask("SELECT count(*) FROM shop.edges WHERE true") == [(8,)]
    lake.a.error, lake.a.is_down = None, True
    for _ in range(5):
        with pytest.raises(psycopg.errors.SystemError, match='engine "a" cannot be reached'):
            lake.ask()
    assert len(lake.b.started) == 1


def test_when_all_fail_the_error_is_the_telling_one(rig):
    lake = rig()
    lake.a.is_down, lake.b.error = True, LakegateError("53200", "out of memory")
    with pytest.raises(psycopg.errors.OutOfMemory):
        lake.ask()
    lake.b.error = Unsupported("this value")
    with pytest.raises(psycopg.errors.SystemError, match='"a" cannot be reached'):
        lake.ask()


def test_the_overflow_group_takes_over_from_engines_that_are_down(rig):
    lake = rig(engines=["a"], overflow="spare", others=[{"name": "spare", "engines": ["b"]}])
    lake.a.is_down = True
    assert lake.ask() == [(8,)]
    assert lake.recorded("engine, router") == [("b", "overflow")]
    with pytest.raises(psycopg.errors.SystemError):
        lake.ask(options="-c engine_hint=a")


def test_a_rule_that_forbids_fallback_keeps_a_statement_from_the_overflow_group(rig):
    routers = [{"type": "rules", "rules": [{"engine": "a", "users": "ann", "fallback": False}]}]
    spare = {"overflow": "spare", "others": [{"name": "spare", "engines": ["b"]}]}
    lake = rig(engines=["a"], routers=routers, settings=QUICK_CHECKS, **spare)
    lake.a.is_down = True
    eventually(lambda: lake.fleet.members["a"].down)
    with pytest.raises(psycopg.errors.SystemError, match='"a" cannot be reached'):
        lake.ask(user="ann")
    assert lake.ask(user="bo", options="-c engine_hint=a") == [(8,)]  # this group ignores hints
    assert lake.b.started == ["bo"]


def test_the_breaker_opens_and_closes(rig):
    lake = rig()
    lake.a.is_down = True
    for _ in range(10):
        assert lake.ask() == [(8,)]
    assert 1 <= len(lake.a.started) <= 3
    assert lake.ask("SELECT engine, problem FROM lakegate.engines WHERE NOT is_up") == [
        ("a", 'engine "a" cannot be reached')
    ]
    assert 'lakegate_engine_up{engine="a"} 0.0' in requests.get(f"http://{lake.server.http}/metrics", timeout=10).text
    lake.a.is_down = False
    eventually(lambda: not lake.fleet.members["a"].down)
    lake.ask()
    assert lake.recorded("engine, router")[-1] == ("a", "default")


def test_a_health_check_finds_the_fault_before_a_user_does(rig):
    lake = rig(settings=QUICK_CHECKS)
    lake.a.is_down = True
    eventually(lambda: lake.fleet.members["a"].down)
    assert lake.ask() == [(8,)]
    with pytest.raises(psycopg.errors.SystemError, match='"a" cannot be reached') as refusal:
        lake.ask(options="-c engine_hint=a")
    assert refusal.value.diag.message_hint == "Without engine_hint it runs on b."
    assert lake.a.started == []


def test_those_queued_for_an_engine_that_dies_move_too(rig):
    lake = rig({"max_concurrency": 1}, settings=QUICK_CHECKS)
    lake.a.hold()
    asked = line_up(lake, "uvwxyz")
    lake.a.is_down = True
    assert [each.result(30) for each in asked] == [[(8,)]] * 6
    assert sorted(lake.b.started) == list("uvwxyz")
