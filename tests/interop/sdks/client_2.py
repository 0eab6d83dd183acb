"""The Python SDK 2.x. Unless it is held to the legacy era, it finds the modern one by probing."""

import asyncio

from mcp import Client
from plan import SETTINGS, VERSION, follow, open_transport


async def main() -> None:
    mode = "legacy" if VERSION < "2026-07-28" else "auto"
    async with Client(open_transport(), mode=mode, **SETTINGS) as client:
        assert client.protocol_version == VERSION
        await follow(client)


asyncio.run(main())
