"""Limits, the queue and overflow."""

import asyncio
from unittest.mock import Mock

import psycopg
import pytest

from lakegate.config.routing import Queue
from lakegate.gateway.routing.admission import Admission, Place, Ticket, TurnedAway
from tests.fixtures.shop import GUARDS
from tests.waiting import eventually

ONE = {"max_concurrency": 1}
SPARE = {"engines": ["a"], "overflow": "spare"}
LONG = "SELECT a.id, b.id FROM shop.orders a, shop.orders b"


def line_up(lake, users, engine="a", **options):
    """Each has reached the engine or its queue before the next sets out."""
    member, asked = lake.fleet.members[engine], []
    for user in users:
        before = member.load
        asked.append(lake.ask_aside(user=user, **options))
        eventually(lambda before=before: member.load > before)
    return asked


def finish(lake, asked):
    for engine in (lake.a, lake.b):
        engine.gate.release(1000)
    assert [each.result(30) for each in asked] == [[(8,)]] * len(asked)
    assert [member.load for member in lake.fleet.members.values()] == [0, 0, 0]


@pytest.mark.parametrize("limits", [{"a": {"max_concurrency": 2}}, {"max_concurrency": 2}])
def test_no_more_run_than_the_limit_allows(rig, limits):
    lake = rig(**limits)
    lake.a.hold()
    asked = line_up(lake, "wxyz")
    assert lake.ask("SELECT running, waiting FROM lakegate.engines WHERE engine = 'a'") == [(2, 2)]
    assert lake.a.started == ["w", "x"]
    finish(lake, asked)
    assert [wait > 0 for (wait,) in lake.recorded("queued_ms")] == [False, False, True, True]


def test_a_groups_limit_spans_its_engines_and_binds_no_other_group(rig):
    lake = rig(max_concurrency=1, others=[{"name": "other", "engines": ["b"]}])
    lake.a.hold()
    asked = line_up(lake, "x") + line_up(lake, "y", "b", options="-c engine_hint=b")
    assert lake.ask(user="z", group="other") == [(8,)]
    assert lake.b.started == ["z"]
    finish(lake, asked)


def test_users_take_turns(rig):
    lake = rig(ONE)
    lake.a.hold()
    finish(lake, line_up(lake, "fxxxxyyz"))
    assert "".join(lake.a.started) == "fxyzxyxx"


def test_whoever_has_fewest_running_goes_first(rig):
    lake = rig({"max_concurrency": 2})
    lake.a.hold()
    asked = line_up(lake, "xxxy")
    lake.a.gate.release()
    assert eventually(lambda: lake.a.started[2:]) == ["y"]
    finish(lake, asked)


def test_a_higher_priority_goes_first(rig):
    users = [{"name": name, "password": "secret", "groups": ["g", "urgent"]} for name in "fwxy"]
    users[-1]["priority"] = 9
    lake = rig(ONE, settings={"users": users}, others=[{"name": "urgent", "priority": 5}])
    lake.a.hold()
    login = {"password": "secret"}
    asked = line_up(lake, "fw", **login) + line_up(lake, "x", group="urgent", **login) + line_up(lake, "y", **login)
    finish(lake, asked)
    assert "".join(lake.a.started) == "fyxw"


def test_a_full_queue_refuses_whoever_fills_it(rig):
    lake = rig(ONE, queue={"max_length": 3})
    lake.a.hold()
    *asked, newest = line_up(lake, "xxxx")
    with pytest.raises(psycopg.errors.InsufficientResources, match='queue of group "g" is full: its max_length is 3'):
        lake.ask(user="x")
    asked.append(lake.ask_aside(user="y"))
    with pytest.raises(psycopg.errors.InsufficientResources, match="is full"):
        newest.result(30)
    finish(lake, asked)
    assert lake.b.started == []


def test_a_full_queue_makes_room_for_a_higher_priority_and_never_for_a_lower(rig):
    users = [{"name": name, "password": "secret", "priority": int(name == "h")} for name in "hxy"]
    lake, login = rig(ONE, settings={"users": users}, queue={"max_length": 2}), {"password": "secret"}
    lake.a.hold()
    *asked, low = line_up(lake, "hhx", **login)
    asked.append(lake.ask_aside(user="h", **login))
    for refused in (low, lake.ask_aside(user="y", **login)):
        with pytest.raises(psycopg.errors.InsufficientResources, match="is full"):
            refused.result(30)
    finish(lake, asked)


def test_a_result_that_has_begun_is_not_pushed_out_of_a_full_queue():
    async def scene():
        admission, queue = Admission(), Queue(max_length=2)
        places = (Place(Mock(waiting=0), "g"),)
        tickets = [Ticket(places, user, 0, has_begun=at == 1) for at, user in enumerate("xxy")]
        waits = [admission.wait(each, "g", queue) for each in tickets]
        return [each.done() and type(each.exception()) for each in waits]

    assert asyncio.run(scene()) == [TurnedAway, False, False]


@pytest.mark.parametrize(
    ("queue", "options", "error", "words"),
    [
        ({"max_wait": "50ms"}, "", psycopg.errors.InsufficientResources, "max_wait of 0.05 s"),
        ({"max_length": 0}, "", psycopg.errors.InsufficientResources, "is full"),
        ({}, "-c statement_timeout=300", psycopg.errors.QueryCanceled, "statement timeout"),
    ],
)
def test_a_wait_has_an_end(rig, queue, options, error, words):
    lake = rig(ONE, queue=queue)
    lake.a.hold()
    asked = line_up(lake, "x")
    with pytest.raises(error, match=words):
        lake.ask(options=options)
    finish(lake, asked)
    assert lake.a.started == ["x"]


def test_a_client_that_leaves_gives_up_its_place(rig):
    lake = rig(ONE)
    lake.a.hold()
    connections = [lake.server.connect() for _ in range(2)]
    for count, connection in enumerate(connections, 1):
        connection.pgconn.send_query(b"SELECT count(*) FROM shop.edges")
        eventually(lambda count=count: lake.fleet.members["a"].load == count)
    for connection in reversed(connections):
        connection.close()
    eventually(lambda: lake.fleet.members["a"].load == 0 == lake.a.at_work)
    finish(lake, line_up(lake, "x"))


def test_an_unread_cursor_lends_its_place(rig):
    lake = rig(ONE, engines=["a"])
    with lake.server.connect() as connection, connection.transaction(), connection.cursor("slow") as cursor:
        assert len(cursor.execute(LONG).fetchmany(10)) == 10
        assert connection.execute("SELECT count(*) FROM shop.edges").fetchall() == [(8,)]
        assert len(cursor.fetchmany(100_000)) == 100_000
    eventually(lambda: lake.fleet.members["a"].load == 0)


def test_overflow_uses_the_second_groups_engines_within_its_limit(rig):
    lake = rig(ONE, **SPARE, others=[{"name": "spare", "engines": ["b"], **ONE}])
    lake.a.hold()
    lake.b.hold()
    asked = line_up(lake, "x") + line_up(lake, "y", "b") + line_up(lake, "z")
    lake.b.gate.release()
    eventually(lambda: lake.b.started == ["y", "z"])
    finish(lake, asked)
    assert lake.recorded("engine, router, group_name") == [("a", "default", "g"), *[("b", "overflow", "g")] * 2]


def test_overflow_runs_under_the_first_groups_guards(rig):
    lake = rig(ONE, **SPARE, guards=GUARDS, others=[{"name": "spare", "engines": ["b"], "guards": []}])
    lake.a.hold()
    asked = line_up(lake, "x")
    assert lake.ask("SELECT phone FROM shop.users", "y") == [(None,)] * 50
    asked += line_up(lake, "z", options="-c engine_hint=a")
    finish(lake, asked)
    assert lake.b.started == ["y"]


def test_a_reload_that_raises_a_limit_lets_waiters_in_and_stops_nobody(rig):
    lake = rig(max_concurrency=1)
    lake.a.hold()
    asked = line_up(lake, "xyz")
    changes = {"max_concurrency": 2, "queue": {"max_length": 1}}
    lake.server.reload(groups=[{"name": "g", "routers": ["hint", "adaptive"], **changes}])
    eventually(lambda: lake.a.started == ["x", "y"])
    with pytest.raises(psycopg.errors.InsufficientResources, match="max_length is 1"):
        lake.ask(user="z")
    finish(lake, asked)


def test_limits_hold_across_a_reload(rig):
    lake = rig(max_concurrency=1)
    lake.a.hold()
    asked = line_up(lake, "x")
    lake.server.reload(guards=[], groups=[*lake.server.gateway.config.groups, {"name": "new"}])
    asked += line_up(lake, "y")
    assert lake.a.started == ["x"]
    finish(lake, asked)
