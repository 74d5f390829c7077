"""Trial runs, through a running gateway."""

import logging
import time

import psycopg
import pytest

from lakegate.errors import LakegateError, Unsupported
from lakegate.gateway.routing.budget import Budget
from lakegate.sql.values.arrow import Batch
from tests.fixtures.gateway import running_gateway
from tests.waiting import eventually

TRIAL = "lakegate-trial"
SUM = "SELECT sum(id) FROM shop.orders WHERE id <= 100"


def off_by_one(batch):
    return Batch(batch.types, rows=[(row[0] + 1, *row[1:]) for row in batch.rows()])


def settle(lake):
    eventually(lambda: not lake.fleet.trials.pending)
    return lake.server.rows("SELECT engine, outcome FROM lakegate.trials ORDER BY started_at")


def test_a_quicker_engine_is_found_without_any_user_trying_it(rig):
    lake = rig(trials=True)
    lake.a.delay = 0.1
    for _ in range(15):
        lake.ask(SUM)
    assert settle(lake) == [("b", "agreed")] * 5
    assert lake.b.started == [TRIAL] * 5
    assert lake.ask(SUM) == [(5050,)]
    assert lake.recorded("engine, router") == [("a", "default")] * 15 + [("b", "adaptive")]
    assert lake.ask("SELECT engine, runs, median_ms > 99 FROM lakegate.routes")[0] == ("a", 15, True)


def test_a_shape_seen_once_is_tried_once_on_its_own_snapshot(rig, shop_catalog):
    rows = shop_catalog.writer.load_table("shop.edges").scan(selected_fields=("id",)).to_arrow()
    table = shop_catalog.writer.create_table("shop.growing", rows.schema)
    try:
        table.append(rows)
        lake = rig(trials=True, settings={"cache": {"results": False, "max_staleness": 0}})
        lake.b.hold()
        assert lake.ask("SELECT count(*), now() FROM shop.growing")[0][0] == 8
        table.append(rows)
        lake.b.gate.release()
        assert settle(lake) == [("b", "agreed")]
    finally:
        shop_catalog.writer.drop_table("shop.growing")


def test_cache_hits_teach_nothing(rig):
    lake = rig(settings={"cache": {"results": True}})
    for _ in range(3):
        lake.ask(SUM)
    assert lake.ask("SELECT engine, runs FROM lakegate.routes") == [("a", 1)]


@pytest.mark.parametrize("value", ["random()", "pg_sleep(0)", "set_config('application_name', 'x', false)"])
def test_what_has_an_effect_is_not_tried(rig, value):
    lake = rig(trials=True)
    lake.ask(f"SELECT {value} FROM shop.edges")
    assert settle(lake) == lake.b.started == []


@pytest.mark.parametrize(
    "routers",
    [[], ["hint", "adaptive"], [{"type": "rules", "rules": [{"engine": "a", "fallback": False}]}, "adaptive"]],
)
def test_nothing_is_tried_that_could_not_move(rig, routers):
    lake = rig(trials=True, routers=routers)
    lake.ask(SUM + " /* engine_hint='a' */")
    assert settle(lake) == lake.b.started == []


def test_an_engine_that_disagrees_is_barred_for_that_shape_and_reported(rig, caplog):
    lake = rig(trials=True)
    lake.b.falsify = off_by_one
    assert lake.ask(SUM) == [(5050,)]
    assert settle(lake) == [("b", "disagreed")]
    reason = 'its answer differed from that of "a": column 1'
    assert lake.ask("SELECT engine, barred FROM lakegate.routes") == [("a", None), ("b", reason)]
    assert [reason in each.message for each in caplog.records if each.levelno == logging.ERROR] == [True]
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="its answer differed"):
        lake.ask(SUM.replace("100", "7"), options="-c engine_hint=b")
    lake.a.is_down = True
    with pytest.raises(psycopg.errors.SystemError):
        lake.ask(SUM)
    assert lake.ask() == [(9,)]


def test_the_embedded_engine_is_believed_and_cached_answers_go(rig):
    lake = rig(b={"type": "duckdb"}, trials=True, settings={"cache": {"results": True}})
    lake.a.falsify = off_by_one
    assert lake.ask(SUM) == [(5051,)]
    assert settle(lake) == [("b", "disagreed")]
    assert lake.ask(SUM) == [(5050,)]


def test_a_bar_is_lifted_when_the_engine_that_was_believed_proves_wrong(rig):
    engines = [{"name": name, "type": "rigged"} for name in "abc"]
    lake = rig(trials=True, settings={"engines": [*engines[:2], {"name": "local", "type": "duckdb"}, engines[2]]})
    lake.a.falsify = off_by_one
    lake.ask(SUM)
    assert settle(lake) == [("b", "disagreed"), ("local", "disagreed"), ("c", "timed")]
    assert lake.ask("SELECT engine FROM lakegate.routes WHERE barred IS NOT NULL") == [("a",)]
    assert lake.ask(SUM, options="-c engine_hint=b") == [(5050,)]


def test_a_bar_tells_nothing_of_the_answer_and_is_shown_after_its_runs_are_forgotten(rig):
    lake = rig(trials=True)
    lake.b.falsify = lambda batch: batch.slice(0, 3)
    lake.ask("SELECT id FROM shop.edges")
    settle(lake)
    lake.fleet.evidence.clock = lambda: time.time() + 9 * 86_400
    lake.ask("SELECT id FROM shop.edges")
    reason = 'its answer differed from that of "a": the number of rows'
    assert lake.ask("SELECT engine, runs, barred FROM lakegate.routes") == [("a", 1, None), ("b", 0, reason)]


def test_a_trial_reads_no_further_than_a_guard_let_the_user(rig):
    lake = rig(trials=True, guards=[{"type": "row_limit", "max_rows": 10, "inject_if_missing": False}])
    lake.b.error, lake.b.batches_before_error = LakegateError("53200", "it read on"), 1
    assert len(lake.ask("SELECT a.id, b.id FROM shop.orders a, shop.orders b")) == 10
    assert settle(lake) == [("b", "timed")]


def test_trials_end_even_if_their_evidence_fades_at_once(rig):
    lake = rig(trials=True)
    lake.fleet.trials.wanted = lambda work, members: list(members)
    lake.ask(SUM)
    assert settle(lake) == [("b", "agreed")] * 5


def test_a_trial_that_was_declined_is_not_charged_for_bytes(rig):
    lake = rig({"price": {}}, {"price": {"per_byte": 1}}, {"routing": {"trials": {"budget": 1e9}}})
    lake.b.error = Unsupported("this value")
    lake.ask(SUM)
    assert settle(lake) == [("b", "failed")]
    assert lake.ask("SELECT cost FROM lakegate.trials") == [(0,)]


def test_an_answer_that_may_vary_is_timed_but_not_compared(rig):
    lake = rig(trials=True)
    lake.b.falsify = off_by_one
    lake.ask("SELECT sum(id) FROM (SELECT id FROM shop.orders LIMIT 5) t")
    assert settle(lake) == [("b", "timed")]


def test_a_trial_gives_way_to_a_user(rig):
    lake = rig(b={"max_concurrency": 1}, trials=True)
    lake.a.delay = 0.5  # so that the trial is given time
    lake.b.hold()
    lake.ask(SUM)
    eventually(lambda: lake.b.started)
    asked = lake.ask_aside(user="ann", options="-c engine_hint=b")
    eventually(lambda: lake.b.started == [TRIAL, "ann"] and lake.b.at_work == 1)
    lake.b.gate.release(10)
    assert asked.result(30) == [(8,)]
    assert settle(lake) == [("b", "gave way"), ("b", "agreed")]
    assert lake.recorded("queued_ms") == [(0,), (0,)]


def test_a_trial_that_has_clearly_lost_is_stopped(rig):
    lake = rig(trials=True)
    lake.b.hold()
    lake.ask(SUM)
    assert settle(lake) == [("b", "too slow")]
    assert lake.b.at_work == 0


def test_after_a_timeout_another_engine_is_tried(rig):
    lake = rig(trials=True)
    lake.a.hold()
    with pytest.raises(psycopg.errors.QueryCanceled):
        lake.ask(SUM, options="-c statement_timeout=1500")
    assert settle(lake) == [("b", "timed")]
    assert lake.ask(SUM) == [(5050,)]


def test_trials_keep_to_their_budget(rig):
    lake = rig()
    lake.ask(SUM)
    ((size,),) = lake.recorded("scanned_bytes")
    lake = rig({"price": {}}, {"price": {"per_byte": 1}}, {"routing": {"trials": {"budget": 2.5 * size}}})
    for _ in range(10):
        lake.ask(SUM)
    assert settle(lake) == [("b", "agreed")] * 2
    assert lake.ask("SELECT sum(cost) FROM lakegate.trials") == [(2 * size,)]


def test_a_budget_refills_by_the_hour_and_not_by_a_restart():
    now = [0.0]
    budget, restarted = (Budget(10, has_prices=True, clock=lambda: now[0]) for _ in range(2))
    budget.spend(9)
    restarted.restore(budget.take_unsaved())
    now[0] = 1800
    assert budget.balance == restarted.balance == 6
    now[0] = 36_000
    assert budget.balance == 10


def test_with_prices_and_no_budget_trials_get_a_tenth_of_what_users_spend():
    budget = Budget(None, has_prices=True, clock=lambda: 0)
    assert budget.balance == 0
    budget.earn(50)
    assert budget.balance == 5


def test_evidence_and_bars_survive_a_restart(rig, shop_catalog, tmp_path):
    engines = [{"name": name, "type": "rigged"} for name in "abc"]
    settings = {**shop_catalog.config, "engines": engines, "cache": {"results": False}}
    settings["groups"] = [{"name": "g", "routers": ["hint", "adaptive"]}]
    with running_gateway(tmp_path, settings) as server:
        server.gateway.engines["a"].delay, server.gateway.engines["b"].falsify = 0.1, off_by_one
        for _ in range(15):
            server.rows(SUM)
        eventually(lambda: not server.gateway.fleet.trials.pending)
    with running_gateway(tmp_path, settings) as server:
        plan = "\n".join(line for (line,) in server.rows(f"EXPLAIN {SUM}"))
    assert "Route: engine c, by the adaptive router" in plan
    assert "Not on b: it cannot do this shape of statement (its answer differed" in plan


def test_only_admins_see_the_evidence_and_users_their_own_trials(rig):
    users = [{"name": name, "password": "secret"} for name in ("ann", "bo", "root")]
    users[-1]["roles"] = ["admin"]
    lake = rig(trials=True, settings={"users": users})
    lake.ask(SUM, "ann", password="secret")
    eventually(lambda: not lake.fleet.trials.pending)
    counts = "SELECT (SELECT count(*) FROM lakegate.routes), (SELECT count(*) FROM lakegate.trials)"
    assert [lake.ask(counts, user["name"], password="secret") for user in users] == [[(0, 1)], [(0, 0)], [(2, 1)]]
