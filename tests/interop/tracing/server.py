"""A stdio server with one tool."""

from mcp.server import MCPServer
from telemetry import export_as

export_as("server")
server = MCPServer("weather")


@server.tool()
def forecast(city: str) -> str:
    return f"Rain in {city}"


server.run()
