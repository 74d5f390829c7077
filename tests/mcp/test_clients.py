"""A whole task on the official Python and TypeScript clients, over both transports and both eras of the protocol."""

import json
import os
from pathlib import Path

import pytest

from tests.clients.support import run
from tests.mcp.support import bridge, connect, journal, url_of
from tests.servers import clients
from tests.waiting import eventually

TOOLS = [
    *("list_catalogs", "list_schemas", "list_tables", "search_tables", "describe_table"),
    *("execute_query", "explain_query", "get_query_status", "cancel_query"),
]
FIXED = "SELECT id, total FROM {} WHERE {} >= $1 ORDER BY id LIMIT 45"
TYPESCRIPT = Path(__file__).with_name("typescript")


@pytest.fixture(scope="module")
def pages(lake):
    """As a Postgres client gets them."""
    rows = journal(lake, FIXED.format("shop.orders", "placed_at").replace("$1", "'2024-06-01'"))
    rows = [[id_, total and str(total)] for id_, total in rows]
    assert len(rows) == 45
    return [rows[:20], rows[20:40], rows[40:]]


@pytest.mark.parametrize("over", ["http", "stdio"])
@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_python(lake, pages, over, mode, version):
    label = {"conversation_id": f"python {over} {mode}"}
    async with connect(lake, "guarded", over=over, mode=mode) as agent:
        assert agent.client.protocol_version == version
        assert "search_tables" in agent.client.instructions
        assert [each.name for each in (await agent.client.list_tools()).tools] == TOOLS
        table = (await agent("search_tables", query="orders", **label))["tables"][0]["table"]
        column = (await agent("describe_table", table=table, **label))["filter_columns"][0]["column"]

        refusal = await agent.error("execute_query", sql=f"SELECT * FROM {table} ORDER BY id", **label)
        assert (refusal["guard"], refusal["sqlstate"]) == ("cost_estimate", "53400")
        assert "select fewer columns" in refusal["hint"]

        fixed = {"sql": FIXED.format(table, column), "params": ["2024-06-01"], **label}
        assert (await agent("explain_query", **fixed))["allowed"]
        found = await agent.pages("execute_query", **fixed, max_rows=20)
        assert [page["rows"] for page in found] == pages
        assert [page["truncated"] for page in found] == [True, True, False]

    recorded = f"""SELECT tool, c.status, q.status
                   FROM lakegate.tool_calls c LEFT JOIN lakegate.queries q USING (query_id)
                   WHERE c.conversation_id = '{label["conversation_id"]}' ORDER BY c.started_at"""
    assert journal(lake, recorded) == [
        ("search_tables", "ok", None),
        ("describe_table", "ok", "ok"),
        ("execute_query", "refused", "refused"),
        ("explain_query", "ok", "ok"),
        *[("execute_query", "ok", "ok")] * 3,
    ]


@pytest.mark.parametrize("over", ["http", "stdio"])
@pytest.mark.parametrize("version", ["1", "2"])
def test_typescript(lake, pages, over, version):
    url, conversation = url_of(lake, "guarded"), f"typescript {over} {version}"
    stdio = bridge(url, "bot")
    environment = {**os.environ, **stdio.env, "CONVERSATION": conversation}
    environment["NODE_PATH"] = str(clients.node_modules(TYPESCRIPT))
    done = run(clients.node(), TYPESCRIPT / "task.js", version, over, url, stdio.command, *stdio.args, env=environment)
    assert json.loads(done.stdout) == {
        "tools": TOOLS,
        "refusal": [True, "cost_estimate"],
        "rows": pages,
        "exact": [["9007199254740993", "-2.2500000000"]],
        "progress": ["running"],
    }
    abandoned = f"SELECT status FROM lakegate.queries WHERE conversation_id = '{conversation}' AND sql LIKE '%sleep%'"
    assert eventually(lambda: journal(lake, abandoned)) == [("cancelled",)]
