"""A finding's life: who it reached, its alert, the warning on queries, and the command."""

import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import patch

import psycopg
import pytest

from lakegate.health.service import Health
from lakegate.lake.storage import TableFiles
from tests.lake.support import local
from tests.maintenance.conftest import read_until
from tests.waiting import eventually

POSITIVE = {"type": "range", "column": "id", "min": 0}
CRITICAL = {"checks": [POSITIVE | {"severity": "critical"}]}


@pytest.fixture
def webhook():
    """A stand-in for any receiver. It refuses while `refuses` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if not server.refuses:
                server.received.append(json.loads(body))
            self.send_response(400 if server.refuses else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.refuses = [], False
        server.settings = {"url": f"http://127.0.0.1:{server.server_port}/", "secret": "s"}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def warnings_of(connection, sql):
    notices = []
    connection.add_notice_handler(handler := lambda notice: notices.append(notice.message_primary))
    connection.execute(sql).fetchall()
    connection.remove_notice_handler(handler)
    return notices


def test_a_finding_names_its_commit_its_readers_and_what_was_written_from_it(ward, webhook):
    checks = [POSITIVE, {"type": "unique", "column": "id"}]
    ward.server.reload(health={"webhook": webhook.settings, "policies": {"shop.*": {"checks": checks}}})
    good = ward.create("t", {"id": [1]})
    ward.create("totals", {"id": [7]})
    health = Health(ward.server.gateway, ward.server.loop)
    assert [each.status for each in health.survey().tables] == ["healthy"] * 2
    with ward.server.connect(user="etl") as connection:
        connection.execute("SELECT * FROM shop.t /* agent_id='early' */")
        connection.execute("INSERT INTO shop.t VALUES (-1), (1) /* agent_id='loader' */")
        connection.execute(f"SELECT * FROM shop.t FOR VERSION AS OF {good} /* agent_id='historian' */")
        connection.execute("SELECT * FROM shop.t /* agent_id='analyst' */")
        connection.execute("INSERT INTO shop.totals SELECT min(id) FROM shop.t /* agent_id='summer' */")
    first, second = health.survey().tables
    assert (first.name.table, second.name.table) == ("t", "totals")
    assert len({each.group for each in first.findings + second.findings}) == 1

    webhook.refuses = True
    assert "status 400" in health.send_alerts()[0]
    webhook.refuses = False
    ward.append("t", {"id": [-2]})
    for _ in range(2):
        health.survey()
        assert health.send_alerts() == []
    (alert,) = webhook.received
    assert sorted((each["table"], each["check"]) for each in alert["findings"]) == [
        ("shop.t", "range"), ("shop.t", "unique"), ("shop.totals", "range")
    ]  # fmt: skip
    found = next(each for each in alert["findings"] if each["table"] == "shop.t")
    assert (found["cause"]["user"], found["cause"]["agent"]) == ("etl", "loader")
    assert sorted(each["agent"] for each in found["readers"]) == ["analyst", "summer"]
    assert found["downstream"] == ["lake.shop.totals"]


def test_slack_gets_plain_text_and_low_findings_wait(ward, webhook):
    checks = [POSITIVE, {"type": "null_rate", "column": "id", "severity": "low"}]
    ward.server.reload(
        health={"webhook": webhook.settings | {"format": "slack"}, "policies": {"t": {"checks": checks}}}
    )
    ward.create("t", {"id": [-1, None]})
    assert set(ward.faults()) == {"range", "null_rate"}
    ward.health().send_alerts()
    (alert,) = webhook.received
    assert [block["text"]["type"] for block in alert["blocks"]] == ["plain_text"] * 2


def test_unknown_leaves_a_finding_open_and_a_check_that_is_gone_withdraws_it(ward):
    ward.create("t", {"id": [1, 9, 9]})
    ward.expect(t={"checks": [{"type": "unique", "column": "id"}]})
    assert set(ward.faults()) == {"unique"}
    with ward.writing("t") as table:
        table.delete("id = 9")
    assert set(ward.faults(may_query=False)) == {"unique"}
    assert ward.faults() == {}
    ward.append("t", {"id": [1]})
    assert set(ward.faults()) == {"unique"}
    ward.expect()
    assert ward.faults() == {}
    assert [each.resolution for each in ward.health().findings()] == ["passed", "withdrawn"]


def test_a_table_that_is_dropped_or_made_anew_starts_afresh(ward):
    ward.expect(t=CRITICAL)
    for ids, status in (([-1], "critical"), ([1], "healthy"), ([-1], "critical")):
        ward.create("t", {"id": ids})
        assert ward.look().status == status
        ward.catalog.writer.drop_table("shop.t")
    assert ward.health().survey().tables == []
    assert [each.resolution for each in ward.health().findings()] == ["withdrawn"] * 2


def test_an_unchanged_table_is_not_loaded_and_a_schedule_holds_back_only_the_server(ward):
    ward.create("t", {"id": [1]})
    ward.expect(t=CRITICAL | {"schedule": "1h"})
    ward.look()
    with patch.object(ward.server.gateway.lake, "reload", side_effect=AssertionError):
        assert ward.health().survey().errors == []
    ward.append("t", {"id": [-1]})
    assert ward.health().survey(keeps_schedule=True).tables[0].status == "healthy"
    ward.now += 3600
    assert ward.health().survey(keeps_schedule=True).tables[0].status == "critical"


def test_a_query_is_warned_while_a_critical_finding_is_open_even_from_the_cache(ward):
    good = ward.create("t", {"id": [1]})
    ward.append("t", {"id": [-1]})
    sql = "SELECT count(*) FROM shop.t a, shop.t b"
    with ward.server.connect() as connection, ward.monitoring():
        assert warnings_of(connection, sql) == []
        ward.server.reload(health={"interval": "50ms", "policies": {"t": CRITICAL}})
        expected = ["table shop.t is in critical health: it fails the check range"]
        assert eventually(lambda: warnings_of(connection, sql)) == expected
        assert ward.server.rows(f"SELECT bool_or(cached) FROM lakegate.queries WHERE sql = '{sql}'") == [(True,)]
        assert warnings_of(connection, "SELECT * FROM shop.t, generate_series(1, 200000)") == expected
        assert warnings_of(connection, f"SELECT * FROM shop.t FOR VERSION AS OF {good}") == []
        connection.execute("DELETE FROM shop.t WHERE id < 0")
        eventually(lambda: warnings_of(connection, sql) == [])


def test_a_real_server_looks_at_a_table_once_it_is_queried(shop):
    shop.create("t", files=1)
    shop.create("unread", files=1)
    shop.configure(sections={"health": {"policies": {"defaults": {"freshness": "1ms"}}}})
    process = shop.start("serve")
    address = read_until(process, "listening").split("postgres on ")[1].partition(",")[0]
    with psycopg.connect(f"postgresql://me@{address}/lake", autocommit=True) as connection:
        (warning,) = eventually(lambda: warnings_of(connection, "SELECT count(*) FROM shop.t"))
    assert "is in critical health: it was last written at" in warning
    assert shop.state("SELECT name FROM health_tables") == [("lake.shop.t",)]
    process.send_signal(signal.SIGTERM)
    assert (process.wait(60), process.stdout.read()) == (0, "")


def test_a_finding_makes_the_worker_come_early(shop):
    shop.create("t", files=1)
    shop.configure({"shop.t": {"schedule": "1d"}}, sections={"health": {"policies": {"t": {"maintain": True}}}})
    shop.round()
    shop.append("t")
    assert "not due" in shop.round()["t"].detail
    assert shop.command("health", "--fail-on", "high").returncode == 1
    assert shop.round()["t"].status == "ok"
    assert shop.command("health", "--fail-on", "low").returncode == 0


def test_the_command(shop):
    shop.create("tidy", files=1)
    shop.create("crumbs")
    damaged = shop.create("damaged", files=1)
    local(damaged.current_snapshot().manifest_list).write_bytes(b"no avro")
    unique = {"checks": [{"type": "unique", "column": "id"}]}
    shop.configure(sections={"health": {"policies": {"tidy": unique, "shop.tidi": {}}}})

    with patch.object(TableFiles, "read", autospec=True, side_effect=TableFiles.read) as read:
        report = json.loads(shop.command("health", "--json", "--metadata-only").stdout)
    assert {call.args[1].rpartition(".")[2] for call in read.call_args_list} == {"avro"}
    statuses = [(each["table"], each["status"]) for each in report["tables"]]
    assert statuses == [("shop.damaged", "critical"), ("shop.crumbs", "warning"), ("shop.tidy", "healthy")]
    assert report["tables"][2]["outcomes"]["unknown"] == 1
    assert 'Did you mean "shop.tidy"' in report["warnings"][0]

    shown = shop.command("health")
    assert (shown.returncode, shown.stdout.splitlines()[-1]) == (0, "3 tables: 1 critical, 1 warning, 1 healthy.")
    assert "lakegate maintain lake.shop.crumbs" in shown.stdout
    assert (
        "pass     unique(id): it has 0 keys in more than one row [query, exact]"
        in shop.command("health", "tidy", "--checks").stdout
    )
    exits = [("c*", "critical"), ("c*", "HIGH"), ("damaged", "critical"), ("tidy", "low"), ("tidy", "bad")]
    assert [shop.command("health", table, "--fail-on", level).returncode for table, level in exits] == [0, 1, 1, 0, 2]
    assert 'Did you mean "tidy"' in shop.command("health", "tiddy").stderr


def test_a_catalog_that_is_down_is_an_error_and_forgets_nothing(shop):
    shop.create("crumbs")
    shop.command("health")
    (shop.folder / "lake/catalog.db").rename(shop.folder / "away.db")
    result = shop.command("health")
    assert (result.returncode, "does not exist" in result.stderr) == (3, True)
    assert shop.state("SELECT count(*) FROM health_findings WHERE closed_at IS NULL") == [(2,)]
