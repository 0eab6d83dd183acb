"""Calls a tool in each era, and follows its trace: client.py ENDPOINT SPANS_FILE."""

import asyncio
import json
import sys
import time
from pathlib import Path

from mcp import Client
from opentelemetry import trace
from telemetry import export_as

ENDPOINT, SPANS = sys.argv[1], Path(sys.argv[2])
CHAIN = [
    ("client", "SPAN_KIND_INTERNAL"),
    ("client", "SPAN_KIND_CLIENT"),
    ("trunkline", "SPAN_KIND_SERVER"),
    ("trunkline", "SPAN_KIND_CLIENT"),
    ("server", "SPAN_KIND_SERVER"),
]


def descent(trace_id: str) -> list[dict[str, str]]:
    """The trace's root, then the call's span under it, and so on for as far as they have come."""
    whole_lines = SPANS.read_text().split("\n")[:-1]
    spans = [span for span in map(json.loads, whole_lines) if span["trace"] == trace_id]
    by_parent = {span["parent"]: span for span in spans if "tools/list" not in span["name"]}
    chain: list[dict[str, str]] = []
    while child := by_parent.get(chain[-1]["id"] if chain else ""):
        chain.append(child)
    return chain


async def call(mode: str, arguments: dict[str, str]) -> str:
    """Returns the id of the call's trace."""
    async with Client(ENDPOINT, mode=mode) as client:
        with trace.get_tracer("agent").start_as_current_span("turn") as root:
            await client.call_tool("weather__forecast", arguments)
    return f"{root.get_span_context().trace_id:032x}"


def check(mode: str, arguments: dict[str, str], error: str | None) -> None:
    trace_id = asyncio.run(call(mode, arguments))
    deadline = time.monotonic() + 90
    while len(chain := descent(trace_id)) < len(CHAIN) and time.monotonic() < deadline:
        time.sleep(0.1)

    assert [(span["service"], span["kind"]) for span in chain] == CHAIN, chain
    for span in chain[2:4]:
        assert span["name"] == "tools/call forecast", span
        assert (span["gen_ai.tool.name"], span["trunkline.server"]) == ("forecast", "weather"), span
        assert span.get("error.type") == error, span
    print(f"ok: one trace from client to server ({mode}, {error or 'success'})")


export_as("client")
for mode in ["legacy", "2026-07-28"]:
    check(mode, {"city": "Oslo"}, None)
    check(mode, {}, "tool_error")
