server: {address: 127.0.0.1, port: 0, shutdown: immediate}
logging.level.root: warn
spring.main.banner-mode: "off"
spring.ai.mcp.server:
  name: weather
  instructions: 查询天气和预订行程
  request-timeout: 2m
---
spring.config.activate.on-profile: stdio
spring.main.web-application-type: none
spring.ai.mcp.server.stdio: true
# Spring logs to stdout, which is the transport.
logging.level.root: "off"
---
spring.config.activate.on-profile: sse
spring.ai.mcp.server:
  protocol: SSE
  sse-message-endpoint: /weather/inbox
---
spring.config.activate.on-profile: streamable
spring.ai.mcp.server.protocol: STREAMABLE
---
spring.config.activate.on-profile: stateless
spring.ai.mcp.server.protocol: STATELESS
