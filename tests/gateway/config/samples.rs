//! One file for each client, written as its users write it.
//!
//! In each, `local` runs `@PROGRAM@ @HOME@` with `MOOD=@MOOD@` and its tool `crash` may be switched
//! off, `web` is at `@URL@` (or `@ORIGIN@`, or `@SSE@`), and `idle` is switched off.

#[derive(Clone, Copy)]
pub struct Sample {
    pub path: &'static str,
    pub text: &'static str,
    /// Another file of the project, that the first one names.
    pub beside: Option<(&'static str, &'static str)>,
}

impl std::fmt::Debug for Sample {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.path)
    }
}

const fn sample(path: &'static str, text: &'static str) -> Sample {
    Sample {
        path,
        text,
        beside: None,
    }
}

pub const SAMPLES: [Sample; 16] = [
    sample(
        "claude_desktop_config.json",
        r#"{
  "globalShortcut": "",
  "mcpServers": {"local": {"command": "@PROGRAM@", "args": ["@HOME@"], "env": {"MOOD": "@MOOD@"}}}
}"#,
    ),
    sample(
        ".mcp.json",
        r#"{"mcpServers": {
  "local": {"type": "stdio", "command": "@PROGRAM@", "args": ["@HOME@"], "timeout": 90000,
            "env": {"MOOD": "${NEVER_SET:-@MOOD@}"}},
  "web": {"type": "streamable-http", "url": "${NEVER_SET:-@URL@}"}
}}"#,
    ),
    sample(
        "plugin/.mcp.json",
        r#"{
  "$schema": "https://example.com/schema.json",
  "local": {"command": "@PROGRAM@ @HOME@", "env": {"MOOD": "@MOOD@", "RETRIES": 3, "FAST": false}},
  "web": {"type": "sse", "url": "@SSE@/sse"}
}"#,
    ),
    sample(
        ".cursor/mcp.json",
        r#"{"mcpServers": {
  "local": {"command": "@PROGRAM@", "args": ["@HOME@"],
            "env": {"MOOD": "@MOOD@", "CACHE": "${userHome}${/}${workspaceFolderBasename}"}},
  "web": {"url": "@SSE@/sse"}
}}"#,
    ),
    Sample {
        path: ".vscode/mcp.json",
        text: r#"/* Shared with the team. */ {
  "servers": {
    // "old": {"command": "old"},
    "local": {"command": "@PROGRAM@", "args": ["${input:home}",], "envFile": "${workspaceFolder}/.env",
              "dev": {"watch": "${fileDirname}"}},
    "web": {"type": "http", "url": "@URL@"},
  },
  "inputs": [{"id": "home", "type": "promptString", "default": "@HOME@"}],
}"#,
        beside: Some((".env", "# Local settings\nexport MOOD='@MOOD@'\n")),
    },
    sample(
        ".vscode/settings.json",
        r#"{
  "editor.rulers": [100],
  "mcp": {"servers": {"local": {"command": "@PROGRAM@", "args": ["@HOME@"], "env": {"MOOD": "@MOOD@"}}}}
}"#,
    ),
    Sample {
        path: "mcp_config.json",
        text: r#"{"mcpServers": {
  "local": {"command": "@PROGRAM@", "args": ["@HOME@"], "env": {"MOOD": "${file:mood.txt}"},
            "disabledTools": ["crash"]},
  "web": {"serverUrl": "@URL@"},
  "idle": {"command": "@PROGRAM@", "args": ["@HOME@"], "disabled": true}
}}"#,
        beside: Some(("mood.txt", "@MOOD@\n")),
    },
    sample(
        "cline_mcp_settings.json",
        r#"{"mcpServers": {
  "local": {"transport": {"type": "stdio", "command": "@PROGRAM@", "args": ["@HOME@"], "env": {"MOOD": "@MOOD@"}},
            "autoApprove": ["echo"], "timeout": 120},
  "web": {"transportType": "streamableHttp", "url": "@URL@", "disabled": false}
}}"#,
    ),
    sample(
        ".roo/mcp.json",
        r#"{"mcpServers": {
  "local": {"command": "@PROGRAM@", "args": ["@HOME@"], "env": {"MOOD": "@MOOD@", "BIN": "${env:PATH}"},
            "alwaysAllow": ["echo"], "disabledTools": ["crash"], "watchPaths": ["dist"]},
  "web": {"type": "streamable-http", "url": "@URL@"}
}}"#,
    ),
    sample(
        ".gemini/settings.json",
        r#"{
  "mcp": {"allowed": ["local", "web"]},
  "tools": {"autoAccept": false},
  "mcpServers": {
    "local": {"command": "@PROGRAM@", "args": ["@HOME@"], "env": {"MOOD": "@MOOD@", "BIN": "$PATH"},
              "includeTools": ["inspect", "crash"], "excludeTools": ["crash"], "trust": true},
    "web": {"httpUrl": "@URL@", "timeout": 60000},
    "idle": {"command": "@PROGRAM@", "args": ["@HOME@"]}
  }
}"#,
    ),
    sample(
        ".codex/config.toml",
        r#"model = "any"

[profiles.quick]
model = "other"

[mcp_servers.local]
command = "@PROGRAM@"
args = ["@HOME@"]
env = { MOOD = "@MOOD@" }
env_vars = ["PATH", "NEVER_SET"]
disabled_tools = ["crash"]
tool_timeout_sec = 90.5

[mcp_servers.local.tools.echo]
approval_mode = "approve"

[mcp_servers.web]
url = "@URL@"
env_http_headers = { X-Team = "NEVER_SET" }

[mcp_servers.idle]
url = "@URL@"
enabled = false
"#,
    ),
    sample(
        ".zed/settings.json",
        r#"// Zed settings
{
  "vim_mode": true,
  "context_servers": {
    "local": {"source": "custom", "command": {"path": "@PROGRAM@", "args": ["@HOME@"], "env": {"MOOD": "@MOOD@"}}},
    "web": {"url": "@URL@", "enabled": true},
    "idle": {"enabled": false, "url": "@URL@", "settings": {"token": "x"}},
  },
}"#,
    ),
    sample(
        "application.yml",
        r#"app.mood: "@MOOD@"
spring:
  mail.password: ${NEVER_SET}
  ai.mcp.client:
    requestTimeout: 60000
    stdio.connections.local:
      command: "@PROGRAM@"
      args: ["@HOME@"]
      env:
        MOOD: ${NEVER_SET:${app.mood}}
    streamableHttp:
      connections:
        web:
          url: "@ORIGIN@"
---
spring.config.activate.on-profile: staging
spring.ai.mcp.client.sse.connections.idle.url: "@SSE@"
"#,
    ),
    sample(
        "application.properties",
        r"! Agent settings
spring.ai.mcp.client.request-timeout = PT1M
spring.ai.mcp.client.stdio.connections.local.command: @PROGRAM@
spring.ai.mcp.client.stdio.connections.local.args[0]=\
    @HOME@
spring.ai.mcp.client.stdio.connections.local.env.MOOD=${NEVER_SET:@MOOD@}
spring.ai.mcp.client.sse.connections.web.url=@SSE@/
",
    ),
    Sample {
        path: "src/main/resources/application.yaml",
        text: "spring.ai.mcp.client.stdio.servers-configuration: classpath:servers.json\n",
        beside: Some((
            "src/main/resources/servers.json",
            r#"{"mcpServers": {"local": {"command": "@PROGRAM@", "args": ["@HOME@"], "env": {"MOOD": "@MOOD@"}}}}"#,
        )),
    },
    sample(
        "trunkline.yaml",
        r#"x-mock: &mock
  command: "@PROGRAM@"
  args: ["@HOME@"]
mcpServers:
  local:
    <<: *mock
    env: {MOOD: "@MOOD@"}
    tools: {deny: [cra*]}
  web:
    url: "@URL@"
  idle: {<<: *mock, disabled: yes}
"#,
    ),
];
