from urllib.parse import urlsplit

import pytest

from tests.waiting import eventually


@pytest.fixture(scope="session")
def urls(shop, oracle):
    """lakegate's and PostgreSQL's, with the same user, database and tables."""
    return shop.url("shop", urlsplit(oracle).username), oracle


@pytest.fixture
def same(urls):
    """`same(ask)` calls `ask(url)` for both servers, requires equal answers, and returns them."""

    def compare(ask):
        ours, theirs = map(ask, urls)
        assert ours == theirs
        return ours

    return compare


@pytest.fixture
def labelled(shop):
    """`labelled(agent)` gives the row counts of the statements that the journal has cut and labelled so."""
    sql = """SELECT rows FROM lakegate.queries JOIN lakegate.guard_actions USING (query_id)
             WHERE agent_id = %s AND action = 'truncate'"""
    return lambda agent: eventually(lambda: [rows for (rows,) in shop.rows(sql, [agent])])
