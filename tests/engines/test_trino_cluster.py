"""Real Trino with a second process as a worker, and what users see when its processes are killed."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.engines.conformance import Conformance
from tests.engines.test_trino import subject_of
from tests.fixtures.gateway import running_gateway
from tests.fixtures.shop import fill_lake, settings_with_trino
from tests.servers.trino import trino_server
from tests.waiting import eventually

pytestmark = pytest.mark.heavy
JOIN = "SELECT country, sum(total) FROM shop.orders o JOIN shop.users u ON u.id = o.user_id GROUP BY 1 ORDER BY 1"


@pytest.fixture(scope="class")
def cluster(postgres, tmp_path_factory):
    with trino_server(postgres, workers=1) as trino:
        fill_lake(trino.catalog())
        with running_gateway(tmp_path_factory.mktemp("server"), settings_with_trino(trino)) as server:
            yield server, trino


class TestTwoNodes(Conformance):
    @pytest.fixture
    def subject(self, cluster):
        return subject_of(*cluster)

    def test_both_nodes_work_on_a_statement(self, cluster, mark):
        server, trino = cluster
        server.rows(JOIN.replace("GROUP", f"WHERE o.status <> '{mark}' GROUP"), database="remote")
        tasks = "system.runtime.tasks JOIN system.runtime.queries USING (query_id)"
        ours = f"source = 'lakegate' AND query LIKE '%{mark}%'"
        assert trino.query(f"SELECT count(DISTINCT node_id) FROM {tasks} WHERE {ours}") == [[2]]


class TestKilled:
    @pytest.mark.parametrize("victim", ["worker", "coordinator"])
    def test_no_read_fails(self, cluster, victim):
        (server, trino), stop, expected = cluster, threading.Event(), cluster[0].rows(JOIN)

        def keep_asking():
            with server.connect("remote", victim) as connection:
                while not stop.is_set():
                    assert connection.execute(JOIN).fetchall() == expected

        def count(condition):
            ((found,),) = server.rows(
                f"SELECT count(*) FROM lakegate.queries WHERE user_name = '{victim}' AND {condition}"
            )
            return found

        with ThreadPoolExecutor(4) as pool:
            clients = [pool.submit(keep_asking) for _ in range(4)]
            try:
                eventually(lambda: count("engine = 'cluster'") >= 8)
                trino.processes[victim == "worker"].kill()
                eventually(lambda: count("engine = 'local' AND moved_from IS NOT NULL"), patience=120)
                before = count("true")
                eventually(lambda: count("true") >= before + 20, patience=120)
            finally:
                stop.set()
            assert [each.result() for each in clients] == [None] * 4
        assert count("status <> 'ok'") == 0
