"""MCP, driven by the SDK's own client in both generations of the protocol."""

import asyncio
import json
import os

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.processes import BIN

each_mode = pytest.mark.parametrize("mode", ["auto", "legacy"])


async def work_as_web(client, hidden_id):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert "vecna_stats" not in tools
    assert tools["vecna_search"].annotations.read_only_hint
    assert tools["vecna_forget"].annotations.destructive_hint
    assert tools["vecna_connect"].input_schema["required"] == ["topic", "content"]

    async def call(name, **arguments):
        result = await client.call_tool(name, arguments)
        return result.is_error, result.content[0].text

    failed, text = await call("vecna_connect", topic="pay", content="Payday is the 3rd ✓", sourceAgent="hr")
    assert (failed, json.loads(text)["fragment"]["sourceAgent"]) == (False, "web")
    _, block = await call("vecna_recall", topic="pay", format="context")
    assert "Payday is the 3rd ✓" in block
    assert "9%" not in block
    assert await call("vecna_fragment", fragmentId=hidden_id) == (False, '{"fragment":null}')
    for name, code in (
        ("vecna_connect", "bad_topic"),
        ("vecna_stats", "tool_disabled"),
        ("x", "unknown_tool"),
    ):
        failed, text = await call(name)
        assert (failed, json.loads(text)["code"]) == (True, code)


@pytest.fixture
def hidden_id(hawkins):
    stored = hawkins.hive.connect(topic="pay", content="The raise is 9%", source_agent="hr", scope="private")
    return stored.fragment.fragment_id


@each_mode
def test_over_http_the_caller_is_the_tokens_agent(served, as_agent, hidden_id, mode):
    async def main():
        async with (
            httpx2.AsyncClient(headers=as_agent("web"), trust_env=False, timeout=60) as http,
            Client(streamable_http_client(f"{served.url}/mcp", http_client=http), mode=mode) as client,
        ):
            await work_as_web(client, hidden_id)

    asyncio.run(main())
    assert {(entry["route"], entry["agent"]) for entry in served.log} == {("/mcp", "web")}


@pytest.mark.slow
@each_mode
def test_over_stdio_the_caller_is_the_agent_named(hidden_id, mode):
    command = StdioServerParameters(
        command=str(BIN / "hawkins"), args=["mcp", "--agent", "web"], env=dict(os.environ)
    )

    async def main():
        async with Client(command, mode=mode) as client:
            await work_as_web(client, hidden_id)

    asyncio.run(main())


def test_what_is_not_an_mcp_request_gets_a_json_error(http):
    assert http.get("/mcp").json()["code"] == "method_not_allowed"
    assert http.post("/mcp", content=b"{}").json()["code"] == "bad_body"
    for body in (b"{", b"[" * 100_000, b"\xff"):
        reply = http.post("/mcp", content=body, headers={"Content-Type": "application/json"})
        assert (reply.status_code, reply.json()["jsonrpc"]) == (400, "2.0")
