package weather;

import io.modelcontextprotocol.client.McpAsyncClient;
import io.modelcontextprotocol.client.McpSyncClient;
import io.modelcontextprotocol.spec.McpSchema.CallToolRequest;
import io.modelcontextprotocol.spec.McpSchema.CallToolResult;
import io.modelcontextprotocol.spec.McpSchema.CompleteRequest;
import io.modelcontextprotocol.spec.McpSchema.CompleteResult;
import io.modelcontextprotocol.spec.McpSchema.GetPromptRequest;
import io.modelcontextprotocol.spec.McpSchema.GetPromptResult;
import io.modelcontextprotocol.spec.McpSchema.Implementation;
import io.modelcontextprotocol.spec.McpSchema.ListPromptsResult;
import io.modelcontextprotocol.spec.McpSchema.ListResourceTemplatesResult;
import io.modelcontextprotocol.spec.McpSchema.ListResourcesResult;
import io.modelcontextprotocol.spec.McpSchema.ListToolsResult;
import io.modelcontextprotocol.spec.McpSchema.LoggingLevel;
import io.modelcontextprotocol.spec.McpSchema.ReadResourceRequest;
import io.modelcontextprotocol.spec.McpSchema.ReadResourceResult;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.springframework.ai.mcp.AsyncMcpToolCallbackProvider;
import org.springframework.ai.mcp.SyncMcpToolCallbackProvider;
import org.springframework.ai.tool.ToolCallbackProvider;

/** The sync and async clients behind one face, so that each test is written once. */
record Client(
    Implementation info,
    Supplier<Object> ping,
    Consumer<LoggingLevel> setLoggingLevel,
    Supplier<ListToolsResult> tools,
    Function<CallToolRequest, CallToolResult> call,
    Supplier<ListResourcesResult> resources,
    Supplier<ListResourceTemplatesResult> templates,
    Function<ReadResourceRequest, ReadResourceResult> read,
    Supplier<ListPromptsResult> prompts,
    Function<GetPromptRequest, GetPromptResult> prompt,
    Function<CompleteRequest, CompleteResult> complete,
    ToolCallbackProvider callbacks) {

  static Client of(McpSyncClient client) {
    return new Client(
        client.getClientInfo(),
        client::ping,
        client::setLoggingLevel,
        client::listTools,
        client::callTool,
        client::listResources,
        client::listResourceTemplates,
        client::readResource,
        client::listPrompts,
        client::getPrompt,
        client::completeCompletion,
        SyncMcpToolCallbackProvider.builder().mcpClients(client).build());
  }

  static Client of(McpAsyncClient client) {
    return new Client(
        client.getClientInfo(),
        () -> client.ping().block(),
        level -> client.setLoggingLevel(level).block(),
        () -> client.listTools().block(),
        request -> client.callTool(request).block(),
        () -> client.listResources().block(),
        () -> client.listResourceTemplates().block(),
        request -> client.readResource(request).block(),
        () -> client.listPrompts().block(),
        request -> client.getPrompt(request).block(),
        request -> client.completeCompletion(request).block(),
        AsyncMcpToolCallbackProvider.builder().mcpClients(client).build());
  }
}
