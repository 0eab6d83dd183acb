logging.level:
  root: error
  # Spring AI 1 logs every JSON-RPC error, and the tests provoke some.
  io.modelcontextprotocol.spec.McpClientSession: "off"
spring.main.banner-mode: "off"
spring.ai.mcp.client:
  request-timeout: 2m
  streamable-http.connections:
    http: {url: "${GATEWAY_URL}"}
    http-alone: {url: "${GATEWAY_URL}", endpoint: /servers/sse/mcp}
  sse.connections:
    sse: {url: "${GATEWAY_URL}"}
    sse-alone: {url: "${GATEWAY_URL}", sse-endpoint: /servers/streamable/sse}
  stdio.connections:
    stdio:
      command: ${TRUNKLINE}
      args: [serve, --stdio, --config, "${GATEWAY_CONFIG}"]
