import json
import logging
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import requests
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from lakegate.config.settings import Logging
from lakegate.journal import logs
from tests.journal.records import record, trial_of
from tests.servers import tools
from tests.servers.process import HOST, free_port, running
from tests.waiting import eventually

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "monitoring"
METRIC = re.compile(r"\blakegate_\w+")


def scrape(site):
    return requests.get(f"{site.url}/metrics", timeout=60).text


def test_metrics_cover_caches_and_maintenance_and_are_documented(site):
    for number in range(3, 8):
        site.add_person(number)
    site.converse("hush", "SELECT id FROM people WHERE id > 0", "SELECT id FROM people WHERE id > 0", agent_id="hush")
    lines = set(scrape(site).splitlines())
    for cache in ("plan", "result"):
        assert {f'lakegate_{cache}_cache_lookups_total{{outcome="{each}"}} 1.0' for each in ("hit", "miss")} < lines
    site.ask("CALL system.rewrite_data_files('app.people')", user="boss", group="open")
    text = scrape(site)
    assert {'lakegate_maintenance_runs{status="ok"} 1.0', "lakegate_maintenance_files_merged 5.0"} < set(
        text.split("\n")
    )
    assert not re.search("hush|boss", text)
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    names = re.findall(r"^# TYPE lakegate_(\w+)(?<!_created) ", text, re.MULTILINE)
    assert [name for name in names if not re.search(f"[`_]{name}`", manual)] == []


def test_prometheus_takes_the_rules_and_the_dashboards_queries(site, tmp_path):
    journal, port = site.server.gateway.journal, free_port()
    journal.record(record(queued_ms=5))
    journal.record_trial(trial_of(record())._replace(outcome="disagreed"))
    site.converse("c", "SELECT id FROM people", "DELETE FROM people")
    config = (EXAMPLES / "prometheus.yml").read_text().replace("127.0.0.1:8433", str(site.server.http))
    (tmp_path / "prometheus.yml").write_text(config.replace("15s", "500ms"))
    (tmp_path / "alerts.yml").write_text(alerts := (EXAMPLES / "alerts.yml").read_text())
    dashboard = (EXAMPLES / "dashboard.json").read_text()
    known = re.findall(r"^# TYPE (\w+)", scrape(site), re.MULTILINE)
    assert {name.removesuffix("_bucket") for name in METRIC.findall(alerts + dashboard)} - set(known) == set()

    def ask(path, **arguments):
        response = requests.get(f"http://{HOST}:{port}/api/v1/{path}", arguments, timeout=60)
        assert response.ok, response.text
        return response.json()["data"]

    command = [tools.prometheus(), "--config.file=prometheus.yml", f"--web.listen-address={HOST}:{port}"]
    with running(command, tmp_path, lambda: ask("query", query="rate(lakegate_rows_total[1m])")["result"]):
        for panel in json.loads(dashboard)["panels"]:
            for target in panel["targets"]:
                query = target["expr"].replace("$instance", ".*").replace("$__rate_interval", "1m")
                assert ask("query", query=query)["result"] or panel["title"] == "Tool calls", query
        firing = eventually(lambda: [each for each in ask("alerts")["alerts"] if each["state"] == "firing"])
        assert [each["labels"]["alertname"] for each in firing] == ["LakegateEnginesDisagree"]
        assert {rule["health"] for rule in ask("rules")["groups"][0]["rules"]} == {"ok"}


@pytest.fixture
def log_lines(capsys):
    """Gives what has been logged under these settings."""
    handlers = []

    def start(**settings):
        handlers.append(logging.StreamHandler(sys.stderr))
        logging.getLogger().addHandler(handlers[0])
        logs.configure(Logging(**settings))
        return lambda: capsys.readouterr().err.splitlines()

    yield start
    logging.getLogger().removeHandler(handlers[0])
    logs.configure(Logging())


def test_statements_are_logged_as_json_without_their_values(site, log_lines):
    logged = log_lines(format="json", statements=True)
    site.converse("a\nb", "SELECT id FROM people WHERE id = 987654", "SELECT 'hush'::int", "DELETE FROM people")
    logging.getLogger("lakegate.part").error("it broke", exc_info=ValueError("a\nb"))
    lines = logged()
    ok, failed, refused, broke = map(json.loads, lines)
    assert (ok["conversation_id"], ok["engine"], ok["shape"]) == ("a\nb", "local", "select id from people where id = ?")
    assert site.get(f"queries/{ok['query_id']}")["duration_ms"] == ok["duration_ms"]
    assert (failed["sqlstate"], refused["guard_actions"]) == ("22P02", ["read_only:refuse"])
    assert (broke["level"], broke["exception"]) == ("error", "ValueError: a\nb")
    assert not re.search("hush|987654", "".join(lines))


def test_a_label_cannot_forge_a_line_of_text(site, log_lines):
    logged = log_lines(statements=True)
    site.converse("a\nERROR b", "SELECT 1")
    (line,) = logged()
    assert 'conversation_id="a\\nERROR b"' in line


def test_spans_join_the_clients_trace(open_site):
    spans, keys = [], set()

    class Collector(BaseHTTPRequestHandler):
        """A stand-in for an OpenTelemetry collector."""

        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            spans.extend(span for each in request.resource_spans for scope in each.scope_spans for span in scope.spans)
            keys.add(self.headers["x-key"])
            self.send_response(200)
            self.end_headers()

    trace, parent = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
    with HTTPServer((HOST, 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=[0.05], daemon=True).start()
        site = open_site(
            tracing={"endpoint": f"http://{HOST}:{collector.server_port}/v1/traces", "headers": {"x-key": "k"}}
        )
        traced = [f"SELECT 'hush' FROM people /* traceparent='00-{trace}-{parent}-{flag}' */" for flag in ("01", "00")]
        site.converse("c", *traced, "DELETE FROM people /* traceparent='nonsense' */")
        child, refused = eventually(lambda: len(spans) >= 2 and spans)
        collector.shutdown()
    assert (child.trace_id.hex(), child.parent_span_id.hex(), keys) == (trace, parent, {"k"})
    facts = {each.key: each.value.string_value for each in child.attributes}
    assert (facts["db.query.text"], facts["gen_ai.conversation.id"]) == ("select ? from people", "c")
    duration = site.get(f"queries/{facts['lakegate.query_id']}")["duration_ms"]
    assert (child.end_time_unix_nano - child.start_time_unix_nano) / 1e6 == pytest.approx(duration, abs=0.001)
    assert (refused.parent_span_id, refused.status.message) == (b"", "refused")
