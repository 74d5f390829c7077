"""Health in a running server: it looks at tables as they change, and keeps the gateway's warnings up to date."""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lakegate.errors import Notice
from lakegate.gateway import Gateway
from lakegate.health.findings import Finding
from lakegate.health.service import Health
from lakegate.journal import StateError
from lakegate.lake.table import TableName

log = logging.getLogger(__name__)

_TICK_SECONDS = 1
_STOP_SECONDS = 5
_asked: dict[tuple[Gateway, TableName], "asyncio.Future[None]"] = {}


@contextmanager
def monitoring(gateway: Gateway, loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """Warnings have a thread of their own, so that a long look does not hold back what another process has found."""
    stop = threading.Event()
    refresh_cautions(gateway)
    threads = [
        threading.Thread(target=_keep_looking, args=(gateway, loop, stop), name="lakegate-health", daemon=True),
        threading.Thread(target=_keep_warning, args=(gateway, stop), name="lakegate-cautions", daemon=True),
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(_STOP_SECONDS)


def check_now(gateway: Gateway, name: TableName) -> "asyncio.Future[None]":
    """On the loop. Whoever asks meanwhile shares the run, which goes on if they all leave."""
    health, key = Health(gateway, asyncio.get_running_loop()), (gateway, name)

    def work() -> None:
        health.survey([name])
        refresh_cautions(gateway)

    if key not in _asked:
        _asked[key] = gateway.workers.run(work)
        _asked[key].add_done_callback(lambda _: _asked.pop(key))
    return _asked[key]


def refresh_cautions(gateway: Gateway) -> None:
    """A warning goes to every reader of the table, and so tells of no column and no value."""
    by_table: dict[tuple[str, TableName], list[Finding]] = {}
    for each in map(Finding.read, gateway.journal.health.critical_findings()):
        by_table.setdefault((each.uuid, each.name), []).append(each)
    gateway.cautions.by_uuid = {uuid: _caution(name, findings) for (uuid, name), findings in by_table.items()}


def _caution(name: TableName, findings: list[Finding]) -> Notice:
    results = (each.result for each in findings)
    faults = (each.message if each.check == "staleness" else f"it fails the check {each.check}" for each in results)
    message = f"table {name} is in critical health: {'; '.join(dict.fromkeys(faults))}"
    return Notice(message, "lakegate.insights has the evidence, and says what to do.")


def _keep_warning(gateway: Gateway, stop: threading.Event) -> None:
    has_failed = False
    while not stop.wait(_TICK_SECONDS):
        try:
            refresh_cautions(gateway)
            has_failed = False
        except Exception as error:
            if not has_failed:
                log.warning("the findings of table health cannot be read: %r", error)
            has_failed = True


def _keep_looking(gateway: Gateway, loop: asyncio.AbstractEventLoop, stop: threading.Event) -> None:
    """A table is first looked at soon after its first query, and not only in the next round."""
    last_round, seen, said = -float("inf"), set[TableName](), set[str]()
    while not stop.wait(min(_TICK_SECONDS, gateway.access.config.health.interval)):
        config, used = gateway.access.config.health, gateway.cautions.used.copy()
        is_due = time.monotonic() >= last_round + config.interval
        if config.watch == "none" or not (is_due or (config.watch == "used" and used - seen)):
            continue
        try:
            health = Health(gateway, loop, stop=stop)
            problems = _round(health, used) if is_due else health.survey(used - seen, keeps_schedule=True).errors
            for problem in {*problems, *health.send_alerts()} - said:
                log.warning("%s", problem)
                said.add(problem)
            refresh_cautions(gateway)
        except StateError as error:
            log.warning("a round of health checks ended early: %s", error.message)
        except Exception:
            if not stop.is_set():
                log.exception("a round of health checks ended early")
        seen, last_round = used, time.monotonic() if is_due else last_round


def _round(health: Health, used: set[TableName]) -> list[str]:
    """A table with an open finding is watched whoever found it, or that would never close."""
    watch = health.config.health.watch
    ailing = {each.name for each in health.journal.health.open_findings()}

    def is_watched(name: TableName) -> bool:
        is_used = watch == "used" and name in used
        return watch == "all" or is_used or name.in_full in ailing or health.policies.of(name).is_named

    if not (watch == "all" or used or ailing or health.policies.patterns):
        return []
    survey = health.survey(wanted=is_watched, keeps_schedule=True)
    return [*survey.errors, *survey.warnings]
