"""What both Python clients do: the plan in $PLAN, through the gateway that the command names.

CLIENT VERSION http|sse URL
CLIENT VERSION stdio PROGRAM ARGUMENT...
"""

import asyncio
import json
import os
import sys
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Protocol

from mcp import StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

PLAN = json.loads(Path(os.environ["PLAN"]).read_text(encoding="utf-8"))
VERSION, TRANSPORT, TARGET, *ARGUMENTS = sys.argv[1:]
IDENTITY = types.Implementation(name=f"python-{os.getpid()}", version="1.0.0")


class Progress:
    notices = 0

    async def __call__(self, progress: float, total: float | None, message: str | None) -> None:
        self.notices += 1


class Peer(Protocol):
    async def list_tools(self) -> types.ListToolsResult: ...

    async def call_tool(
        self, name: str, arguments: dict[str, Any], *, progress_callback: Progress
    ) -> types.CallToolResult: ...


def open_transport() -> AbstractAsyncContextManager[Any]:
    if TRANSPORT == "stdio":
        return stdio_client(StdioServerParameters(command=TARGET, args=ARGUMENTS))
    return sse_client(TARGET) if TRANSPORT == "sse" else streamable_http_client(TARGET)


async def elicit(context: object, params: object) -> types.ElicitResult:
    return types.ElicitResult.model_validate(PLAN["answers"]["elicitation"])


async def sample(context: object, params: object) -> types.CreateMessageResult:
    return types.CreateMessageResult.model_validate(PLAN["answers"]["sampling"])


async def list_roots(context: object) -> types.ListRootsResult:
    return types.ListRootsResult.model_validate(PLAN["answers"]["roots"])


SETTINGS: dict[str, Any] = {
    "client_info": IDENTITY,
    "elicitation_callback": elicit,
    "sampling_callback": sample,
    "list_roots_callback": list_roots,
}


async def follow(peer: Peer) -> None:
    await await_tools(peer)
    for step in PLAN["calls"]:
        name, progress = step["name"], Progress()
        result = await peer.call_tool(name, step["arguments"], progress_callback=progress)
        failed = result.model_dump(by_alias=True)["isError"]
        text = "".join(block.text for block in result.content if block.type == "text")
        assert not failed and step["expect"] in text, f"{name} returned {result}"
        assert progress.notices or "progress" not in step, f"{name} reported no progress"


async def await_tools(peer: Peer) -> None:
    """A list leaves out a server that is slow to start, so it is asked for again."""
    for _ in range(30):
        listed = {tool.name for tool in (await peer.list_tools()).tools}
        missing = {step["name"] for step in PLAN["calls"]} - listed
        if not missing:
            return
        await asyncio.sleep(1)
    raise AssertionError(f"not listed: {missing}")
