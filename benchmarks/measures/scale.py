"""The real `lakegate maintain` on ten times the rows and ten times the files: its time, and its memory."""

import json
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks import lakes
from benchmarks.report import Row, compared, require
from lakegate.config import format_bytes
from tests.servers.process import scratch_folder

_TIMES = 10
_IN_PROPORTION = 13
_MEMORY_LIMIT = 1_000_000_000
_MARGIN = 1.25
# Linux counts a parent's peak in its child's, and ours may have just built a lake. So a small process goes between.
_THEN_PRINT_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


class _Run(NamedTuple):
    seconds: float
    peak_bytes: int
    stored_bytes: int


def measure(quick: bool) -> Iterator[Row]:
    few, many = (_maintain("fragmented", times, "--layout=binpack") for times in (1, _TIMES))
    yield compared("Pack 20,000 files", many.seconds, "2,000 files", few.seconds, _IN_PROPORTION)
    flags = "--layout=sort(l_shipdate)", f"--memory-limit={_MEMORY_LIMIT}"
    small, large = (_maintain("fragmented", times, *flags) for times in (2, 2 * _TIMES))
    yield compared("Sort 120 M rows", large.seconds, "12 M rows", small.seconds, _IN_PROPORTION)
    require(large.stored_bytes >= 4 * _MEMORY_LIMIT, f"the table has only {format_bytes(large.stored_bytes)}")
    share = large.peak_bytes / _MEMORY_LIMIT
    yield Row(
        f"Peak memory of that sort, of {format_bytes(large.stored_bytes)} as stored",
        format_bytes(large.peak_bytes),
        f"the limit: {format_bytes(_MEMORY_LIMIT)}",
        share,
        f"at most {_MARGIN:g} times",
        share <= _MARGIN,
    )


def _maintain(table: str, times: int, *flags: str) -> _Run:
    """The time is the run's own, without the start of the process. The memory is all that the process ever held."""
    source = lakes.tpch()
    with scratch_folder("scale") as folder:
        copy = lakes.private_copy(source, table, folder, times)
        rows = copy.table(table).current_snapshot().summary["total-records"]
        storage = {"allowed_locations": [str(folder), str(lakes.CACHE)]}
        (folder / "lakegate.yaml").write_text(json.dumps({"catalogs": {"lake": copy.properties}, "storage": storage}))
        command = [sys.executable, "-m", "lakegate", "maintain", f"public.{table}", "--json", *flags]
        output = subprocess.check_output([sys.executable, "-c", _THEN_PRINT_PEAK, *command], cwd=folder)
        printed, peak_kilobytes = output.rsplit(maxsplit=1)
        report = json.loads(printed)
        require(report["status"] == "ok", f"lakegate maintain failed: {report['error']}")
        require(report["files_after"] < 10, f"it left {report['files_after']} files")
        require(copy.table(table).current_snapshot().summary["total-records"] == rows, "it changed the number of rows")
    return _Run(report["duration_ms"] / 1000, int(peak_kilobytes) * 1024, report["bytes_before"])
