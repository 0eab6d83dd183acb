# Each server is only asked for its tools. It runs with no network, and its keys are placeholders.
mcpServers:
  airtable: {command: unshare, args: [-rn, airtable-mcp-server], env: {AIRTABLE_API_KEY: none}}
  amap: {command: unshare, args: [-rn, mcp-amap], env: {AMAP_MAPS_API_KEY: none}}
  chart: {command: unshare, args: [-rn, mcp-server-chart]}
  excel: {command: unshare, args: [-rn, excel-mcp-server, stdio]}
  files: {command: unshare, args: [-rn, mcp-server-filesystem, "${HOME}"]}
  git: {command: unshare, args: [-rn, mcp-server-git]}
  github: {command: unshare, args: [-rn, mcp-server-github]}
  hubspot: {command: unshare, args: [-rn, mcp-hubspot], env: {PRIVATE_APP_ACCESS_TOKEN: none}}
  memory: {command: unshare, args: [-rn, mcp-server-memory]}
  notion: {command: unshare, args: [-rn, notion-mcp-server]}
  playwright: {command: unshare, args: [-rn, playwright-mcp]}
  slack: {command: unshare, args: [-rn, mcp-server-slack], env: {SLACK_BOT_TOKEN: none, SLACK_TEAM_ID: none}}
  time: {command: unshare, args: [-rn, mcp-server-time]}
gateway:
  stateless: true
  profiles:
    search: {search: true}
