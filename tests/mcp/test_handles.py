"""Statements that outlive their call."""

import asyncio

import pytest

from lakegate.proxy.mcp import handles
from tests.mcp.support import approve, connect, journal, users
from tests.waiting import eventually

FOR_EVER = "SELECT pg_sleep(600)"
IDS = "SELECT id FROM shop.orders"


def outcome_in_journal(server, query_id):
    return eventually(lambda: journal(server, f"SELECT status FROM lakegate.queries WHERE query_id = '{query_id}'"))


async def test_a_long_query_gives_a_handle_and_then_its_rows(lake):
    async with connect(lake, "hasty") as agent:
        begun = await agent("execute_query", sql="SELECT 7, pg_sleep(1)")
        assert (begun["status"], "rows" in begun) == ("running", False)
        done = await agent.finish(begun)
        assert (done["status"], done["rows"]) == ("done", [[7, ""]])
        assert await agent("get_query_status", handle=begun["handle"]) == done
        assert (await agent("cancel_query", handle=begun["handle"]))["status"] == "done"


async def test_only_its_owner_can_use_a_handle_or_a_cursor(lake):
    async with connect(lake, "hasty") as agent:
        handle = (await agent("execute_query", sql=FOR_EVER))["handle"]
        cursor = (await agent.finish(await agent("execute_query", sql=IDS)))["next_cursor"]
        unknown = await agent.error("get_query_status", handle="made-up")
        for group, user in (("hasty", "other"), ("hasty", "boss"), ("shop", "bot")):
            async with connect(lake, group, user) as stranger:
                assert await stranger.error("get_query_status", handle=handle) == unknown
                assert await stranger.error("cancel_query", handle=handle) == unknown
                assert await stranger.error("execute_query", cursor=cursor) == unknown
        assert (await agent("get_query_status", handle=handle, wait_seconds=0))["status"] == "running"
        cancelled = await agent.finish(await agent("cancel_query", handle=handle))
        assert cancelled["status"] == (await agent("get_query_status", handle=handle))["status"] == "cancelled"
    assert outcome_in_journal(lake, cancelled["query_id"]) == [("cancelled",)]


@pytest.mark.parametrize("verb", ["approve", "reject"])
async def test_a_query_that_needs_approval_answers_at_once_and_reports_progress(lake, verb):
    async with connect(lake, "watched") as agent:
        waiting = await agent("execute_query", sql="SELECT count(*) FROM shop.users")
        assert waiting["status"] == "awaiting_approval"
        told = []

        async def decide(progress, total, message):
            told.append(message)
            if len(told) == 1:
                approve(lake, waiting["approval_id"], verb)

        result = await agent.client.call_tool(
            "get_query_status", {"handle": waiting["handle"]}, progress_callback=decide
        )
    assert told[0] == f"awaiting approval of request {waiting['approval_id']}"
    if verb == "approve":
        assert result.structured_content["rows"] == [[200]]
    else:
        assert (result.is_error, result.structured_content["error"]["guard"]) == (True, "human_approval")


@pytest.mark.parametrize(("over", "mode"), [("http", "auto"), ("http", "legacy"), ("stdio", "auto")])
async def test_cancelling_the_call_cancels_its_statement(lake, over, mode):
    async def give_up(*_):
        calling.cancel()

    label = f"gives up {over} {mode}"
    async with connect(lake, "shop", over=over, mode=mode) as agent:
        arguments = {"sql": FOR_EVER, "agent_id": label}
        calling = asyncio.create_task(agent.client.call_tool("execute_query", arguments, progress_callback=give_up))
        await asyncio.wait([calling])
        for table in ("queries", "tool_calls"):
            sql = f"SELECT status FROM lakegate.{table} WHERE agent_id = '{label}'"
            assert await asyncio.to_thread(eventually, lambda sql=sql: journal(lake, sql)) == [("cancelled",)]


async def test_what_nobody_asks_about_ends(shop_catalog, serve):
    server = serve(shop_catalog, users=users("g"), groups=[{"name": "g", "mcp": {"wait": 0, "keep_for": "200ms"}}])
    async with connect(server, "g") as agent:
        handle = (await agent("execute_query", sql=FOR_EVER))["handle"]
        assert eventually(lambda: journal(server, "SELECT error FROM lakegate.queries WHERE status = 'cancelled'")) == [
            ("canceling statement due to mcp.keep_for, since nobody asked about it",)
        ]
        await asyncio.sleep(0.5)
        assert (await agent.error("get_query_status", handle=handle))["sqlstate"] == "34000"


async def test_a_change_of_policy_withholds_kept_rows(shop_catalog, serve):
    server = serve(shop_catalog, users=users("g"), groups=[{"name": "g"}])
    async with connect(server, "g") as agent:
        cursor = (await agent("execute_query", sql="SELECT email FROM shop.users"))["next_cursor"]
        server.reload(groups=[{"name": "g", "mcp": {"page_rows": 5}}])
        assert (await agent("execute_query", cursor=cursor))["row_count"] == 5
        server.reload(
            groups=[{"name": "g", "guards": [{"type": "pii_mask", "sensitive_columns": {"users.email": "hash"}}]}]
        )
        assert "policy has changed" in (await agent.error("execute_query", cursor=cursor))["message"]


async def test_one_user_cannot_crowd_another_out(shop_catalog, serve, monkeypatch):
    monkeypatch.setattr(handles, "MAX_HELD_BYTES", 200_000)
    monkeypatch.setattr(handles, "MAX_RUNNING_FOR_A_USER", 2)
    server = serve(
        shop_catalog, users=users("g", "hasty"), groups=[{"name": "g"}, {"name": "hasty", "mcp": {"wait": 0}}]
    )
    async with (
        connect(server, "g") as greedy,
        connect(server, "g", "other") as modest,
        connect(server, "hasty") as hasty,
    ):
        kept = (await modest("execute_query", sql=IDS))["next_cursor"]
        cursors = [(await greedy("execute_query", sql=IDS))["next_cursor"] for _ in range(10)]
        assert (await greedy.error("execute_query", cursor=cursors[0]))["sqlstate"] == "34000"
        assert (await greedy("execute_query", cursor=cursors[-1]))["rows"] == (
            await modest("execute_query", cursor=kept)
        )["rows"]

        for _ in range(2):
            await hasty("execute_query", sql=FOR_EVER)
        assert (await hasty.error("execute_query", sql="SELECT 1"))["sqlstate"] == "54000"
        assert (await modest("execute_query", sql="SELECT 1"))["rows"] == [[1]]
