import psycopg
import pytest

from tests.waiting import eventually


def fails(connection, sql, *sqlstates):
    with pytest.raises(psycopg.Error) as caught:
        connection.execute(sql)
    assert caught.value.sqlstate in sqlstates, str(caught.value)
    return str(caught.value)


def require_nothing_held(server):
    """No place on an engine, and no thread, is still at work."""
    gateway = server.gateway
    pools = [gateway.workers, *(each.workers for each in gateway.engines.values() if each.is_embedded)]
    assert eventually(lambda: not any(each.load for each in gateway.fleet.members.values()))
    assert eventually(lambda: not any(pool.busy for pool in pools))
