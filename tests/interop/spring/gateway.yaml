# The Spring server on each of its transports, all of which the gateway must detect.
mcpServers:
  stdio:
    command: java
    args: ["@${SERVER_OPTIONS}", weather.Server, stdio]
    # One JVM serves the clients in turn, as a JVM for each would take minutes.
    isolation: pooled
    poolSize: 1
  sse: {url: "${SSE_URL}/sse"}
  streamable: {url: "${STREAMABLE_URL}/mcp"}
  stateless: {url: "${STATELESS_URL}/mcp"}
