import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import pyarrow as pa
import pytest

from lakegate.compaction.layout import Layout
from lakegate.compaction.options import RewriteOptions
from lakegate.compaction.rewrite import rewrite_data_files
from lakegate.compaction.statistics import StatisticsOptions, compute_table_stats
from lakegate.health.monitor import monitoring
from lakegate.health.service import Health
from lakegate.lake.table import TableName
from tests.maintenance.conftest import Shop

HOUR, DAY = 3600, 86_400
MONDAY = (time.time() // DAY - 100) // 7 * 7 * DAY + 4 * DAY


class Ward:
    """A server on the namespace `shop`, with a clock that the test moves. PyIceberg's commits go by it."""

    def __init__(self, catalog, serve, maintainer):
        self.catalog, self.maintainer, self.now = catalog, maintainer, MONDAY + 2 * HOUR
        self.server = serve(
            catalog, cache={"max_staleness": 0}, journal={"retention": "365d"}, groups=[{"name": "lake", "guards": []}]
        )

    def expect(self, **policies):
        self.server.reload(health={"policies": policies})

    def create(self, name, columns, **options):
        self.catalog.writer.create_table(f"shop.{name}", pa.table(columns).schema, **options)
        return self.append(name, columns)

    def table(self, name):
        return self.catalog.writer.load_table(f"shop.{name}")

    @contextmanager
    def writing(self, name):
        self.now += 1
        with patch("pyiceberg.table.snapshots.time", SimpleNamespace(time=lambda: self.now)):
            yield self.table(name)
        self.now += 1

    def append(self, name, columns):
        """Gives the snapshot's id."""
        with self.writing(name) as table:
            table.append(pa.table(columns).cast(table.schema().as_arrow()))
        return table.current_snapshot().snapshot_id

    def compact(self, name):
        rewrite_data_files(self.maintainer.task(f"shop.{name}"), Layout(), RewriteOptions.thorough(rewrite_all=True))

    def sketch(self, *names):
        for name in names:
            compute_table_stats(self.maintainer.task(f"shop.{name}"), StatisticsOptions())

    def health(self, may_query=True):
        return Health(self.server.gateway, self.server.loop if may_query else None, clock=lambda: self.now)

    def look(self, name="t", may_query=True):
        survey = self.health(may_query).survey([TableName("lake", "shop", name)])
        assert survey.errors == []
        return survey.tables[0]

    def failing(self, name="t", **options):
        """The open findings' results, by check."""
        return {each.result.check: each.result for each in self.look(name, **options).findings}

    def faults(self, name="t", **options):
        return {check: each for check, each in self.failing(name, **options).items() if each.origin != "layout"}

    def declared(self, name="t", **options):
        """The outcome and the evidence of each declared check."""
        results = self.health().results(self.look(name, **options).name)
        return [(each.outcome, each.evidence) for each in results if each.origin == "declared"]

    def scanned(self):
        """The bytes of each of the checks' queries."""
        sql = "SELECT scanned_bytes FROM lakegate.queries WHERE user_name = 'lakegate health' ORDER BY started_at"
        return [size for (size,) in self.server.rows(sql)]

    def monitoring(self):
        return monitoring(self.server.gateway, self.server.loop)


@pytest.fixture
def ward(local_catalog, serve, maintainer):
    return Ward(local_catalog, serve, maintainer)


@pytest.fixture
def shop(local_catalog, tmp_path):
    with ExitStack() as stack:
        yield Shop(local_catalog, tmp_path, stack)
