# yaml-language-server: $schema=trunkline.schema.json
# A gateway for one person. docs/configuration.md describes every key.
mcpServers:
  files:
    command: npx
    args: [-y, "@modelcontextprotocol/server-filesystem", "${userHome}"]
    tools: {deny: ["write_*", "edit_*", "move_*"]}
  time:
    command: uvx
    args: [mcp-server-time]
    isolation: shared # it keeps no state, so one process serves every client
  docs:
    url: https://docs.example.com/mcp
    headers: {Authorization: "Bearer ${DOCS_TOKEN}"}
