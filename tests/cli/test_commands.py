"""The `lakegate` command, run as a process."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager

import psycopg
import pytest
import requests

from tests.servers import tools
from tests.servers.process import free_port
from tests.waiting import eventually

COMMAND = [sys.executable, "-m", "lakegate"]


def lakegate(*arguments, cwd, **environment):
    return subprocess.run(
        [*COMMAND, *arguments], cwd=cwd, env=os.environ | environment, capture_output=True, text=True, check=False
    )


@contextmanager
def serving(*arguments, cwd, until):
    """Gives what the command printed up to the line with `until` in it. It must stop cleanly when told to."""
    with subprocess.Popen([*COMMAND, *arguments], cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = ""
            while until not in printed and (line := process.stdout.readline()):
                printed += line
            yield printed
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def configure(shop_catalog, tmp_path):
    def write(rest=""):
        listen = "listen: {postgres: '127.0.0.1:0', http: '127.0.0.1:0'}"
        (tmp_path / "lakegate.yaml").write_text(
            f"catalogs: {json.dumps(shop_catalog.config['catalogs'])}\n{listen}\n{rest}"
        )

    return write


def test_everything_that_the_demo_suggests_does_what_it_says(tmp_path):
    with serving("demo", "--port", "0", cwd=tmp_path, until="Ctrl-C") as tour:
        (_, *login), *statements = (
            line.split() if at == 0 else line for at, line in enumerate(re.findall(r"^    (.*)", tour, re.M))
        )
        for line in statements:
            done = subprocess.run([tools.psql(), "-X", *login, "-c", line], capture_output=True, text=True, check=False)
            assert ("ERROR" in done.stderr, "WARNING" in done.stderr) == ("refused" in line, "warning" in line), (
                done.stderr
            )
            assert "would be refused" not in done.stdout
    assert len(statements) > 5


def test_the_demo_shows_a_table_being_maintained_and_fills_the_console(tmp_path):
    with serving("demo", "--port", "0", cwd=tmp_path, until="--dry-run") as printed:
        assert re.search(r"1\. Query.*data files +360 +1\n.*Layout: sort\(user_id\).*3\. Query again", printed, re.S)
        suggested = subprocess.run(shlex.split(printed.splitlines()[-1]), cwd=tmp_path, capture_output=True, check=True)
        assert b"would have" in suggested.stdout
        api = re.search(r"The console is at (\S+)", printed)[1] + "api"
        eventually(lambda: len(requests.get(f"{api}/conversations", timeout=60).json()["conversations"]) > 3)
        assert [each["agent_id"] for each in requests.get(f"{api}/approvals", timeout=60).json()] == ["pricing-agent"]


def test_the_demo_leaves_a_config_that_is_not_its_own(tmp_path, configure):
    configure()
    assert "left alone" in lakegate("demo", "--config", "lakegate.yaml", cwd=tmp_path).stderr


def test_init_takes_the_catalogs_of_pyiceberg_and_serves_them(tmp_path, shop_catalog):
    catalogs = {"other": {"type": "in-memory"}, "lake": shop_catalog.properties}
    (tmp_path / ".pyiceberg.yaml").write_text(json.dumps({"default-catalog": "lake", "catalog": catalogs}))
    assert lakegate("init", cwd=tmp_path, PYICEBERG_HOME=str(tmp_path)).returncode == 0
    assert "--force" in lakegate("init", cwd=tmp_path).stderr
    config = tmp_path / "lakegate.yaml"
    assert config.stat().st_mode & 0o077 == 0
    config.write_text(re.sub(r"(127\.0\.0\.1):\d+", r"\1:0", config.read_text()))
    with serving("serve", cwd=tmp_path, until="listening") as banner:
        address = re.search(r"postgres on (\S+),", banner)[1]
        with psycopg.connect(f"postgresql://me@{address}/analytics") as connection:
            assert connection.execute("SELECT count(*) FROM shop.users").fetchone() == (200,)


def test_check_passes_a_sound_config(tmp_path, configure):
    configure()
    done = lakegate("check", cwd=tmp_path)
    assert done.returncode == 0
    assert all(
        part in done.stdout for part in ("3 tables", "storage of shop.orders: 6 data files", "DuckDB", "read_only")
    )


def test_check_says_what_is_wrong(tmp_path, configure):
    configure(
        f"engines: [{{name: far, type: trino, url: 'http://127.0.0.1:{free_port()}', catalogs: {{lake: iceberg}}}}]\n"
        "storage: {allowed_locations: [./elsewhere]}\n"
        "groups: [{name: g, guards: [{type: pii_mask, sensitive_columns: {users.emial: hash}}]}]"
    )
    done = lakegate("check", "--json", cwd=tmp_path)
    failures = {each["part"]: each["detail"] for each in json.loads(done.stdout)["checks"] if not each["ok"]}
    assert done.returncode == 1
    assert "storage.allowed_locations" in failures["table shop.users"]
    assert 'Did you mean "users.email"?' in failures["guards of group g"]
    assert "engine far" in failures


@pytest.mark.parametrize(
    ("rest", "complaint"),
    [
        (
            "groups: [{name: g, guards: [read_onyl]}]",
            'groups[0].guards[0].type: unknown guard "read_onyl". Did you mean "read_only"?',
        ),
        (
            "groups: [{name: g, guards: [{type: row_limit, max_row: 5}]}]",
            'groups[0].guards[0].max_row: unknown setting "max_row". Did you mean "max_rows"?',
        ),
        (
            "groups: [{name: g, guards: [{type: read_only, max_rows: 5}]}]",
            'groups[0].guards[0].max_rows: unknown setting "max_rows"',
        ),
        (
            "groups: [{name: g, guards: [{type: pii_mask, sensitive_columns: {users.ssn: hsah}}]}]",
            "groups[0].guards[0].sensitive_columns.users.ssn.method: expected 'partial'",
        ),
        (
            "engines: [{name: e, type: duckdb, memory: 1GB}]",
            'engines[0].memory: unknown setting "memory". Did you mean "memory_limit"?',
        ),
    ],
)
def test_a_wrong_setting_stops_start_up(tmp_path, configure, rest, complaint):
    configure(rest)
    done = lakegate("serve", "--config", "lakegate.yaml", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: lakegate.yaml:3: {complaint}")


def test_a_port_in_use_is_named(tmp_path, configure, shop):
    configure()
    config = tmp_path / "lakegate.yaml"
    config.write_text(config.read_text().replace("127.0.0.1:0", str(shop.postgres), 1))
    assert (
        f"listen.postgres: cannot listen on {shop.postgres}: address already in use"
        in lakegate("serve", cwd=tmp_path).stderr
    )


def test_explain(tmp_path, configure):
    configure()
    report = json.loads(
        lakegate(
            "explain", "SELECT total FROM shop.orders WHERE placed_on < '2024-02-01'", "--json", cwd=tmp_path
        ).stdout
    )
    assert (report["scans"][0]["files"], report["route"]["engine"]) == (1, "local")
    refused, wrong = (
        lakegate("explain", sql, cwd=tmp_path) for sql in ("DROP TABLE shop.users", "SELECT * FROM shop.user")
    )
    assert (refused.returncode, wrong.returncode) == (1, 1)
    assert "Guard read_only: refuse" in refused.stdout
    assert 'Did you mean "shop.users"?' in wrong.stderr


def test_a_mask_that_misses_stops_start_up_only_if_its_table_exists(tmp_path, configure):
    rule = "guards: [{{type: pii_mask, sensitive_columns: {{{}: hash}}}}]"
    configure(rule.format("users.emial"))
    assert 'guards[0]: pii_mask: the rule "users.emial" matches no column' in lakegate("serve", cwd=tmp_path).stderr
    configure(rule.format("later.email"))
    assert lakegate("check", cwd=tmp_path).returncode == 1
    with serving("serve", cwd=tmp_path, until="listening") as banner:
        assert "listening" in banner


def test_sighup_reloads_and_a_bad_file_leaves_the_old_config_in_force(tmp_path, configure):
    verifier = subprocess.run(
        [*COMMAND, "password"], input="secret\n", capture_output=True, text=True, check=True
    ).stdout
    (tmp_path / "verifier").write_text(verifier)
    users = "users: [{name: u, password: '${file:verifier}'}]\n"
    configure(users)
    with subprocess.Popen(
        [*COMMAND, "serve"], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            address = re.search(r"postgres on (\S+),", process.stdout.readline())[1]
            with psycopg.connect(f"postgresql://u:secret@{address}/lake", autocommit=True) as connection:
                for guard, printed in (("row_limit, max_rows: 2", "Reloaded"), ("row_limti", "stays in force")):
                    configure(f"{users}guards: [{{type: {guard}}}]")
                    process.send_signal(signal.SIGHUP)
                    assert printed in process.stdout.readline()
                    assert len(connection.execute("SELECT * FROM shop.users").fetchall()) == 2
        finally:
            process.terminate()


def test_a_name_that_the_locale_cannot_show_is_escaped(tmp_path, configure):
    configure('groups: [{name: "Zo\\xeb"}]')
    done = lakegate("explain", "SELECT 1", cwd=tmp_path, PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "Group: Zo\\xeb")
