package weather;

import io.modelcontextprotocol.spec.McpSchema.CallToolRequest;
import io.modelcontextprotocol.spec.McpSchema.CallToolResult;
import io.modelcontextprotocol.spec.McpSchema.TextContent;
import java.util.Map;
import java.util.Queue;

/** One client's way to one server. The server is empty on an endpoint that serves it alone. */
record Route(String type, String connection, String server, Client client, Queue<String> notices) {
  String name(String original) {
    return server.isEmpty() ? original : server + "__" + original;
  }

  String uri(String original) {
    return server.isEmpty() ? original : server + "+" + original;
  }

  /** Calls a tool, with the route's own name as the progress token. */
  CallToolResult call(String tool, Map<String, Object> arguments) {
    Map<String, Object> meta = Map.of("progressToken", toString());
    return client.call().apply(new CallToolRequest(name(tool), arguments, meta));
  }

  String text(String tool, Map<String, Object> arguments) {
    return ((TextContent) call(tool, arguments).content().get(0)).text();
  }

  @Override
  public String toString() {
    return type + " " + connection + " > " + server;
  }
}
