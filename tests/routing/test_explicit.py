"""Hints, rules and the default."""

import json

import psycopg
import pytest

from lakegate.errors import ConfigError
from tests.waiting import eventually

ON_B = " /* engine_hint='b' */"
EDGES, ORDERS = "SELECT count(id) FROM shop.edges", "SELECT max(status), max(total) FROM shop.orders"


def rules(*entries):
    return ["hint", {"type": "rules", "rules": list(entries)}]


def test_the_groups_first_engine_is_the_default_and_a_hint_wins(rig):
    lake = rig(engines=["b", "a"])
    lake.ask(EDGES)
    lake.ask(EDGES + " /* engine_hint='a' */")
    lake.ask(EDGES, options="-c engine_hint=a")
    assert lake.recorded("engine, router, route_confidence") == [("b", "default", 0.5), *[("a", "hint", 1)] * 2]


def test_a_hint_cannot_leave_the_group(rig):
    lake = rig(engines=["a"], overflow="spare", others=[{"name": "spare", "engines": ["b"]}])
    with pytest.raises(psycopg.errors.InvalidParameterValue, match='unknown engine "b"'):
        lake.ask(EDGES + ON_B)


@pytest.mark.parametrize(
    ("rule", "fitting", "other"),
    [
        ({"users": "etl-*"}, {"user": "etl-nightly"}, {"user": "ann"}),
        ({"users": ["ann", "bo"]}, {"user": "bo"}, {"user": "Bo"}),
        ({"tables": ["shop.ord*"]}, {"sql": f"SELECT ({EDGES}) FROM shop.orders"}, {"sql": EDGES}),
        ({"min_scanned_bytes": "5kB"}, {"sql": ORDERS}, {"sql": ORDERS + " WHERE id < 0"}),
        ({"max_scanned_bytes": "5kB"}, {"sql": EDGES}, {"sql": ORDERS}),
        ({"kinds": "SELECT", "users": "bo", "tables": "edges"}, {"user": "bo"}, {"user": "bo", "sql": ORDERS}),
    ],
)
def test_a_rule_takes_what_fits_it(rig, rule, fitting, other):
    lake = rig(routers=rules({"engine": "b", **rule}))
    lake.ask(**fitting)
    lake.ask(**other)
    assert lake.recorded("engine, router") == [("b", "rules"), ("a", "default")]


def test_the_first_rule_that_fits_decides(rig):
    lake = rig(routers=rules({"engine": "a", "kinds": ["insert"]}, {"engine": "b"}, {"engine": "a"}))
    lake.ask()
    assert lake.recorded("engine, route_reason") == [("b", "rule 2: any statement")]


def test_a_rule_whose_engine_is_down_is_passed_over_unless_it_forbids_that(rig):
    lake = rig(routers=rules({"engine": "b", "users": "strict", "fallback": False}, {"engine": "b"}))
    lake.b.is_down = True
    for _ in range(4):
        assert lake.ask() == [(8,)]
        with pytest.raises(psycopg.errors.SystemError, match='engine "b" cannot be reached'):
            lake.ask(user="strict")
    assert len(lake.a.started) == 4


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({"engine": "c"}, 'unknown engine "c"'),
        ({"engine": "b", "users": None}, "has no value"),
        ({"engine": "b", "users": []}, "at least one"),
        ({"engine": "b", "kinds": "selct"}, "expected 'select'"),
        ({"engine": "b", "min_scanned_bytes": 2, "max_scanned_bytes": 1}, "nothing fits"),
    ],
)
def test_a_wrong_rule_stops_start_up(rig, rule, complaint):
    with pytest.raises(ConfigError, match=complaint):
        rig(routers=rules(rule))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"overflow": "g"}, "to itself"),
        ({"overflow": "nowhere"}, 'unknown group "nowhere"'),
        ({"strategy": "speed"}, "expected 'latency'"),
        ({"strategy": {"type": "latency", "max_latency": "1s"}}, "belongs to the strategy cost"),
        ({"a": {"price": {"per_second": 1}}}, "other engines have a price"),
        ({"a": {"price": {"per_second": -1}}}, "greater than or equal to 0"),
        ({"a": {"max_concurrency": 0}}, "greater than or equal to 1"),
        ({"routers": [{"type": "rules", "rules": [{"engine": "a", "users": "ann, bo"}]}]}, "a list needs brackets"),
    ],
)
def test_wrong_settings_stop_start_up(rig, settings, complaint):
    with pytest.raises(ConfigError, match=complaint):
        rig(**settings)


def test_each_statements_cost_is_recorded(rig):
    lake = rig({"price": {"per_second": 1000}}, {"price": {"per_byte": "5e-3"}}, {"cache": {"results": True}})
    lake.a.delay = 0.05
    for sql in (ORDERS, ORDERS, ORDERS + ON_B):
        lake.ask(sql)
    timed, cached, weighed = lake.recorded("cost, duration_ms, scanned_bytes")
    assert 45 <= timed[0] <= timed[1]
    assert cached[0] == 0
    assert weighed[0] == pytest.approx(0.005 * weighed[2])
    assert weighed[0] > 0


def test_explain_says_why_an_engine_is_left_out(rig):
    lake = rig(settings={"routing": {"health": {"interval": "10ms"}}})
    lake.a.is_down = True
    eventually(lambda: lake.fleet.members["a"].down)
    ((report,),) = lake.ask(f"EXPLAIN (FORMAT JSON) {EDGES}")
    route = (json.loads(report) if isinstance(report, str) else report)["route"]
    assert (route["engine"], route["confidence"]) == ("b", 1)
    assert route["barred"] == {"a": 'engine "a" cannot be reached'}
    assert lake.b.started == []
