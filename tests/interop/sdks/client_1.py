"""The Python SDK 1.x, which has the legacy era only."""

import asyncio

from mcp import ClientSession
from plan import SETTINGS, VERSION, follow, open_transport


async def main() -> None:
    async with (
        open_transport() as (read, write, *_),
        ClientSession(read, write, **SETTINGS) as session,
    ):
        assert (await session.initialize()).protocolVersion == VERSION
        await follow(session)


asyncio.run(main())
