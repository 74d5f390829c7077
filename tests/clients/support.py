"""Run client programs, and read what they print."""

import subprocess
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
EVERY_ORDER = "SELECT id FROM shop.orders"
"""More rows than the group `guarded` allows, which is 50."""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def answers(*command, **options):
    """The programs print a name, a tab and a value on each line. A name may have many lines."""
    found = {}
    for line in run(*command, **options).stdout.splitlines():
        name, _, value = line.partition("\t")
        found.setdefault(name, []).append(value)
    return found
