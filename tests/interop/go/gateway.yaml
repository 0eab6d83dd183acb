mcpServers:
  stdio: {command: "${GO_SERVER}"}
  sse: {url: "${GO_SERVER_URL}/sse"}
  stateful: {url: "${GO_SERVER_URL}/stateful"}
  stateless: {url: "${GO_SERVER_URL}/stateless"}
