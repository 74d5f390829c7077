"""Budgets, approvals, limits and evidence are those of all replicas together."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from lakegate.gateway.routing.bars import Bar
from lakegate.journal import roster
from tests.routing.conftest import rig  # noqa: F401
from tests.waiting import eventually

COUNT = "SELECT count(*) FROM shop.users"


@pytest.fixture
def rigs(rig, shared):  # noqa: F811
    return lambda **options: [rig(settings=shared, **options) for _ in range(2)]


def test_a_budget_is_spent_once(pair):
    def ask(server):
        try:
            return bool(server.rows(COUNT))
        except psycopg.errors.ConfigurationLimitExceeded:
            return False

    servers = pair(groups=[{"name": "g", "guards": [{"type": "budget", "max_queries": 7}]}])
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(ask, servers * 10)) == 7


def test_an_approval_is_given_on_either(pair):
    home, other = pair(groups=[{"name": "g", "guards": [{"type": "human_approval", "tables": ["shop.users"]}]}])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(home.rows, COUNT)
        (request,) = eventually(other.gateway.journal.approvals.pending)
        assert other.gateway.journal.approvals.decide(request.approval_id, "approved", "boss")
        assert waiting.result() == [(200,)]


@pytest.mark.parametrize("limit", [{"a": {"max_concurrency": 3}}, {"max_concurrency": 3}], ids=["engine", "group"])
def test_a_limit_holds_for_all_and_starves_none(rigs, limit):
    def at_work():
        return first.a.at_work + second.a.at_work

    first, second = rigs(engines=["a"], **limit)
    for each in (first, second):
        each.a.hold()
    asked = [first.ask_aside() for _ in range(3)]
    assert eventually(lambda: first.a.at_work == 3)
    asked += [second.ask_aside() for _ in range(2)]
    assert eventually(lambda: second.fleet.members["a"].waiting == 2)
    asked += [first.ask_aside() for _ in range(3)]
    assert eventually(lambda: first.fleet.members["a"].waiting == 3)
    time.sleep(0.3)
    assert at_work() == 3

    first.a.gate.release(2)
    assert eventually(lambda: second.a.at_work == 2), "those who came first go first"
    assert (at_work(), len(first.a.started)) == (3, 3)
    for each in (first, second):
        each.a.gate.release(100)
    assert all(each.result() for each in asked)


def test_under_load_a_limit_is_never_passed(rigs):
    first, second = both = rigs(engines=["a"], a={"max_concurrency": 2})
    for each in both:
        each.a.delay = 0.01
    asked, most = [each.ask_aside() for _ in range(40) for each in both], 0
    while not all(each.done() for each in asked):
        before, middle, after = first.a.at_work, second.a.at_work, first.a.at_work
        most = max(most, min(before, after) + middle)
        time.sleep(0.001)
    assert (most, all(each.result() for each in asked)) == (2, True)


def test_seats_that_lie_idle_elsewhere_are_had_without_queueing(rigs):
    both = rigs(engines=["a"], a={"max_concurrency": 1}, queue={"max_length": 0})
    assert all(each.ask() for each in both * 100)


def test_statements_that_give_up_leave_no_claim_behind(rigs):
    first, second = rigs(engines=["a"], a={"max_concurrency": 1}, queue={"max_wait": "20s"})
    first.a.hold()
    held = first.ask_aside()
    assert eventually(lambda: first.a.at_work)
    for milliseconds in (*range(1, 30), 300):
        with pytest.raises(psycopg.errors.QueryCanceled):
            second.ask(options=f"-c statement_timeout={milliseconds}")
    first.a.gate.release(10)
    assert all([held.result(), first.ask(), first.ask()])


def test_the_seats_of_a_replica_that_has_fallen_silent_come_free(rigs, monkeypatch):
    first, second = rigs(engines=["a"], a={"max_concurrency": 1}, queue={"max_wait": "30s"})
    first.a.hold()
    held = first.ask_aside()
    assert eventually(lambda: first.a.at_work)
    monkeypatch.setattr(roster, "SILENT_SECONDS", 3)
    monkeypatch.setattr(first.server.gateway.journal.roster, "report", lambda node: [])
    assert second.ask()
    first.a.gate.release()
    assert held.result()


def test_evidence_and_bars_spread(rigs):
    def runs(each):
        return sum(len(timings.runs) for case in each.fleet.evidence.cases() for timings in case.engines.values())

    first, second = both = rigs()
    for each in both * 3:
        each.ask()
    first.server.loop.call_soon_threadsafe(first.fleet.bars.add, "shape", "b", Bar("wrong", time.time() + 600))
    assert eventually(lambda: (runs(first), runs(second)) == (6, 6))
    assert eventually(lambda: second.fleet.bars.reasons("shape")) == {"b": "wrong"}
