package weather;

import io.modelcontextprotocol.client.McpClient.AsyncSpec;
import io.modelcontextprotocol.client.McpClient.SyncSpec;
import io.modelcontextprotocol.spec.McpSchema.ClientCapabilities;
import io.modelcontextprotocol.spec.McpSchema.CreateMessageRequest;
import io.modelcontextprotocol.spec.McpSchema.CreateMessageResult;
import io.modelcontextprotocol.spec.McpSchema.CreateMessageResult.StopReason;
import io.modelcontextprotocol.spec.McpSchema.ElicitRequest;
import io.modelcontextprotocol.spec.McpSchema.ElicitResult;
import io.modelcontextprotocol.spec.McpSchema.LoggingMessageNotification;
import io.modelcontextprotocol.spec.McpSchema.ProgressNotification;
import io.modelcontextprotocol.spec.McpSchema.Role;
import io.modelcontextprotocol.spec.McpSchema.Root;
import io.modelcontextprotocol.spec.McpSchema.TextContent;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.springframework.ai.mcp.client.common.autoconfigure.configurer.McpAsyncClientConfigurer;
import org.springframework.ai.mcp.client.common.autoconfigure.configurer.McpSyncClientConfigurer;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import reactor.core.publisher.Mono;

/**
 * An application whose clients Spring builds from application.yml. It answers through configurers,
 * since the handler annotations are in different packages in Spring AI 1 and 2.
 */
@SpringBootApplication(proxyBeanMethods = false)
class Agent {
  static final Duration PATIENCE = Duration.ofMinutes(1);

  private static final ClientCapabilities CAPABILITIES =
      ClientCapabilities.builder().roots(true).sampling().elicitation().build();
  private static final Map<String, String> CHOICES = Map.of("去哪里？", "上海", "坐哪里？", "靠窗");

  private final Map<String, Queue<String>> notices = new ConcurrentHashMap<>();

  /** The log messages and progress that a connection has received. */
  Queue<String> notices(String connection) {
    return notices.computeIfAbsent(connection, name -> new ConcurrentLinkedQueue<>());
  }

  @Bean
  McpSyncClientConfigurer syncConfigurer() {
    return new McpSyncClientConfigurer(List.of(this::customizeSync));
  }

  @Bean
  McpAsyncClientConfigurer asyncConfigurer() {
    return new McpAsyncClientConfigurer(List.of(this::customizeAsync));
  }

  private void customizeSync(String connection, SyncSpec client) {
    client
        .initializationTimeout(PATIENCE)
        .capabilities(CAPABILITIES)
        .roots(new Root("file:///" + connection, "工作区"))
        .sampling(Agent::sample)
        .elicitation(Agent::elicit)
        .loggingConsumer(log -> note(connection, log))
        .progressConsumer(step -> note(connection, step));
  }

  private void customizeAsync(String connection, AsyncSpec client) {
    client
        .initializationTimeout(PATIENCE)
        .capabilities(CAPABILITIES)
        .roots(new Root("file:///" + connection, "工作区"))
        .sampling(request -> Mono.just(sample(request)))
        .elicitation(request -> Mono.just(elicit(request)))
        .loggingConsumer(log -> Mono.fromRunnable(() -> note(connection, log)))
        .progressConsumer(step -> Mono.fromRunnable(() -> note(connection, step)));
  }

  private static CreateMessageResult sample(CreateMessageRequest request) {
    String topic = ((TextContent) request.messages().get(0).content()).text();
    return new CreateMessageResult(
        Role.ASSISTANT, new TextContent("咏" + topic), "none", StopReason.END_TURN);
  }

  private static ElicitResult elicit(ElicitRequest request) {
    return new ElicitResult(
        ElicitResult.Action.ACCEPT, Map.of("choice", CHOICES.get(request.message())));
  }

  private void note(String connection, LoggingMessageNotification log) {
    notices(connection).add(log.level() + " " + log.data());
  }

  private void note(String connection, ProgressNotification step) {
    String amount = step.progress() + "/" + step.total();
    notices(connection).add(step.progressToken() + " " + amount + " " + step.message());
  }
}
