"""Who counts as alive."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from lakegate.journal import Journal, roster
from lakegate.journal.roster import Claim, Node


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1_000_000.0, time=lambda: clock.now)
    monkeypatch.setattr(roster, "time", clock)
    return clock


@pytest.mark.parametrize("first_look", ["report", "seats"])
def test_an_outage_of_the_state_is_not_taken_for_the_death_of_the_others(place, clock, first_look):
    def report():
        return [each.address for each in nodes.report(own)]

    def seats():
        seen = {}
        nodes.revise_claims(own.number, lambda theirs: seen.update(theirs) or {})
        return seen

    def report_for(seconds):
        for _ in range(seconds):
            clock.now += 1
            others = report()
        return others

    with closing(Journal(place, 3600)) as journal:
        nodes = journal.roster
        own, _ = (nodes.join(Node(name, "family", 0)) for name in ("own", "long dead"))
        assert report_for(20) == []
        other = nodes.join(Node("other", "family", 0))
        nodes.revise_claims(other.number, lambda _: {"limit": Claim(2)})
        assert report() == ["other"]

        clock.now += 600
        assert seats() if first_look == "seats" else report()
        assert (report_for(14), seats()) == (["other"], {"limit": [Claim(2)]})
        assert (report_for(2), seats()) == ([], {})
