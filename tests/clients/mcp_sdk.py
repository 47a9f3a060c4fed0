"""Drives a gateway with MCP's own SDK. The argument names a protocol, and tests/gateway/sdks.rs sets the scene."""

import asyncio
import base64
import json
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def drive(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert list(tools) == ["acme__pricing", "acme__csv-report", "acme__csv-report__report"], list(tools)
    assert tools["acme__csv-report__report"].input_schema["properties"]["cases"]["items"]["required"] == ["table"]

    progress = []

    async def note(count, _total, message):
        progress.append((count, message))

    files = [{"name": "a.txt", "text": "first "}, {"name": "b.txt", "base64": base64.b64encode(b"\xff").decode()}]
    result = await client.call_tool("acme__pricing", {"input": "Join these.", "files": files}, progress_callback=note)
    task_id = result.structured_content["id"]
    assert (result.is_error, result.content[0].text) == (False, os.environ["ANSWER"])
    assert progress == [(1, f"{task_id} is queued"), (2, f"{task_id} is running"), (3, f"{task_id} called bash")]
    [joined] = (await client.read_resource(result.content[-1].uri)).contents
    assert base64.b64decode(joined.blob) == b"first \xff"
    [task] = (await client.read_resource((await client.list_resources()).resources[0].uri)).contents
    assert json.loads(task.text) == result.structured_content

    table = {"name": "q3/sales.csv", "text": "region,revenue\nWest,1200.50\nNorth,85.25\n"}
    result = await client.call_tool(
        "acme__csv-report__report", {"cases": [{"table": "q3/sales.csv"}], "files": [table]}
    )
    [report] = (await client.read_resource(result.content[-1].uri)).contents
    assert "1,285.75" in report.text and report.mime_type == "text/markdown"

    result = await client.call_tool("acme__csv-report__report", {"cases": [{}]})
    assert result.is_error and result.content[0].text.startswith("invalid_case: cases[0]")


async def main():
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {os.environ['CUSTOMER']}"}, timeout=60) as http:
        transport = streamable_http_client(os.environ["SKILLKEEP_URL"] + "/mcp", http_client=http)
        async with Client(transport, mode=sys.argv[1]) as client:
            await drive(client)


asyncio.run(main())
