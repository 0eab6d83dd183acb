mcpServers:
  stdio: {command: "${GO_SERVER}"}
  sse: {url: "${GO_SERVER_URL}/sse"}
  stateful: {url: "${GO_SERVER_URL}/stateful"}
  # This server speaks both eras, but with no session it can only ask in the modern one.
  stateless: {url: "${GO_SERVER_URL}/stateless", protocol: modern}
