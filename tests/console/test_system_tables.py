import pytest

from tests.routing.conftest import rig  # noqa: F401 - a fixture
from tests.waiting import eventually


def test_shapes_and_costs_agree_with_the_journal(site):
    site.converse("c", *(f"SELECT id FROM people WHERE id = {number % 3}" for number in range(9)), agent_id="a")
    site.converse("d", "SELECT id FROM people WHERE id = 7", "DELETE FROM people", user="other")

    def both(report, totals, rows):
        rest = f"FROM lakegate.queries WHERE conversation_id IS NOT NULL {rows}"
        return site.ask(report, user="boss"), site.ask(f"SELECT {totals} {rest}", user="boss")

    found, exact = both(
        "SELECT statements, cached, p50_ms, p99_ms, cost FROM lakegate.shapes WHERE shape ~ 'people'",
        "count(*), count(*) FILTER (WHERE cached), percentile_disc(0.5) WITHIN GROUP (ORDER BY duration_ms),"
        " max(duration_ms), sum(cost)",
        "AND status = 'ok'",
    )
    assert found[0] == pytest.approx(exact[0], rel=0.2)
    assert found[0][:2] == (10, 6)
    assert site.ask("SELECT statements, routes FROM lakegate.shapes WHERE shape ~ 'people'") == [
        (9, [{"engine": "local", "router": "default", "statements": 3}])
    ]
    party = "user_name, group_name, agent_id, conversation_id"
    found, exact = both(
        f"SELECT {party}, day, statements, refused, cost FROM lakegate.costs WHERE conversation_id > '' ORDER BY 1",
        f"{party}, date_trunc('day', started_at), count(*), count(*) FILTER (WHERE status = 'refused'), sum(cost)",
        "GROUP BY 1, 2, 3, 4, 5 ORDER BY 1",
    )
    assert [(*row[:-1], pytest.approx(row[-1])) for row in found] == exact
    assert site.ask("SELECT DISTINCT user_name FROM lakegate.costs", user="other") == [("other",)]


def test_approvals_and_held_statements(site):
    site.ask_aside("SELECT * FROM people", group="watched", agent_id="a")
    held = "SELECT agent_id, sql FROM lakegate.running WHERE state = 'held'"
    assert eventually(lambda: site.ask(held)) == [("a", "SELECT * FROM people")]
    requests = "SELECT user_name, status, expires_at - requested_at > interval '299 s' FROM lakegate.approvals"
    assert eventually(lambda: site.ask(requests, user="boss")) == site.ask(requests) == [("bot", "pending", True)]
    assert site.ask(requests, user="other") == site.ask(held, user="other") == []


def test_running_and_queued_statements(rig):  # noqa: F811
    lake = rig(a={"max_concurrency": 1}, engines=["a"])
    lake.a.hold()
    asked = [lake.ask_aside() for _ in range(2)]
    running = "SELECT state, engine FROM lakegate.running WHERE sql !~ 'running' ORDER BY 1"
    with lake.server.connect() as idle:
        idle.pgconn.prepare(b"never_run", b"SELECT 1")
        eventually(lambda: lake.ask(running) == [("queued", "a"), ("running", "a")])
        lake.a.gate.release(2)
        assert asked[0].result(30) == asked[1].result(30)
        assert lake.ask(running) == []
    lake.server.gateway.journal.flush()
    sample = lake.server.gateway.journal.metrics.registry.get_sample_value
    assert sample("lakegate_queue_wait_seconds_count", {"group": "g"}) == 1
    assert sample("lakegate_engine_duration_seconds_count", {"engine": "a"}) == 2


def test_the_saving_is_against_the_default_engines_own_times(rig):  # noqa: F811
    lake = rig(a={"price": {"per_second": 10}}, b={"price": {"per_second": 1}})
    lake.a.delay = 0.2
    for engine in "bab":
        lake.ask(options=f"-c engine_hint={engine}")
    (_, unknown), (default_cost, nothing), (cost, saving) = lake.recorded("cost, estimated_saving")
    assert (unknown, nothing, saving) == (None, 0, pytest.approx(default_cost - cost))
    assert lake.ask("SELECT sum(estimated_saving), sum(unestimated) FROM lakegate.costs") == [
        (pytest.approx(saving), 1)
    ]
