"""`workers`, as real processes."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
import requests

from lakegate.config import Address
from tests.fronts.drivers import LISTEN
from tests.waiting import eventually

SERVE = [sys.executable, "-m", "lakegate", "serve"]


@pytest.fixture
def configure(local_catalog, tmp_path):
    def write(**changes):
        settings = {**local_catalog.config, "workers": 2, "listen": LISTEN, "groups": [{"name": "g", "guards": []}]}
        (tmp_path / "lakegate.yaml").write_text(json.dumps(settings | changes))

    write()
    return write


@pytest.fixture
def server(configure, tmp_path):
    def connect_to_each():
        found = {}
        while len(found) < 2:
            connection = psycopg.connect(f"postgresql://me@{ports['postgres']}/g", autocommit=True)
            stack.callback(connection.close)
            if found.setdefault(connection.info.backend_pid >> 21, connection) is not connection:
                connection.close()
                time.sleep(0.02)
        return list(found.values())

    def workers():
        tasks = Path(f"/proc/{process.pid}/task").iterdir()
        return [int(each) for task in tasks for each in (task / "children").read_text().split()]

    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(SERVE, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        ports = dict(re.findall(r"(\w+) on (127\.0\.0\.1:\d+)", process.stdout.readline()))
        yield SimpleNamespace(process=process, ports=ports, connect_to_each=connect_to_each, workers=workers)


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def kill(worker):
    """Until it is reaped, some of its threads may still hold its sockets."""
    os.kill(worker, signal.SIGKILL)
    assert eventually(lambda: not Path(f"/proc/{worker}").exists())


def test_workers_act_as_one_server(server, configure, tmp_path):
    assert server.ports.keys() == LISTEN.keys()
    first, second = server.connect_to_each()
    first.execute("CREATE TABLE t AS SELECT 1 AS n")
    assert second.execute("SELECT n FROM t").fetchall() == [(1,)]
    with ThreadPoolExecutor() as pool:
        for _ in range(6):  # each request comes to either worker
            sleeping = pool.submit(first.execute, "SELECT pg_sleep(600)")
            eventually(lambda: second.execute("SELECT 1 FROM lakegate.running WHERE sql ~ '^SELECT pg_sl'").fetchall())
            first.cancel_safe()
            assert isinstance(sleeping.exception(), psycopg.errors.QueryCanceled)

    metrics = requests.get(f"http://{server.ports['http']}/metrics", timeout=30).text
    assert re.findall(r'^lakegate_rows_total\{worker="(\d)"', metrics, re.MULTILINE) == ["0", "1"]
    assert metrics.count("\nlakegate_state_up 1.0") == 1

    configure(listen=LISTEN | {"postgres": server.ports["postgres"]})
    another = subprocess.run(SERVE, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (another.returncode, "address already in use" in another.stderr) == (1, True)

    def is_refused(connection):
        try:
            connection.execute("CREATE TABLE IF NOT EXISTS t (n int)")
        except psycopg.Error as error:
            return "read_only" in str(error)

    configure(groups=[{"name": "g", "guards": [{"type": "read_only"}]}])
    server.process.send_signal(signal.SIGHUP)
    assert eventually(lambda: is_refused(first) and is_refused(second))


def test_a_killed_worker_is_replaced_and_sigterm_drains_all(server):
    kill(server.workers()[1])
    first, second = server.connect_to_each()
    workers = server.workers()
    first.execute("BEGIN; CREATE TABLE t AS SELECT 1 AS n")
    server.process.terminate()
    assert eventually(lambda: sum(map(is_running, workers)) == 1)
    with pytest.raises(psycopg.errors.AdminShutdown):
        second.execute("SELECT 1")
    assert first.execute("COMMIT").statusmessage == "COMMIT"
    assert (server.process.wait(), any(map(is_running, workers))) == (0, False)


def test_no_client_waits_for_a_worker_that_cannot_start(server, configure):
    first, second = server.workers()
    url = f"postgresql://me@{server.ports['postgres']}/g?connect_timeout=30"
    configure(no_such_setting=1)
    kill(first)
    for _ in range(20):
        psycopg.connect(url).close()
        assert requests.get(f"http://{server.ports['http']}/readyz", timeout=30).ok

    kill(second)
    with pytest.raises(psycopg.OperationalError, match="Connection refused"):
        psycopg.connect(url)
    with pytest.raises(OSError, match="in use"):
        socket.create_server(Address.parse(server.ports["postgres"]))

    def is_back():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    configure()
    assert eventually(is_back)


def test_no_worker_outlives_a_killed_supervisor(server):
    workers = server.workers()
    server.process.kill()
    assert len(workers) == 2
    assert eventually(lambda: not any(map(is_running, workers)))


def test_a_fault_in_the_config_is_told_once(configure, tmp_path):
    configure(groups=[{"name": "g", "guards": [{"type": "row_limit", "max_rows": "many"}]}])
    ended = subprocess.run(SERVE, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stdout, ended.stderr.count("max_rows")) == (1, "", 1)
