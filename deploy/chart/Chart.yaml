apiVersion: v2
name: trunkline
description: A shared MCP gateway, with one endpoint in front of many MCP servers
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
