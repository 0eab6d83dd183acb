package weather;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.modelcontextprotocol.client.McpAsyncClient;
import io.modelcontextprotocol.client.McpSyncClient;
import io.modelcontextprotocol.spec.McpError;
import io.modelcontextprotocol.spec.McpSchema.CompleteRequest;
import io.modelcontextprotocol.spec.McpSchema.CompleteRequest.CompleteArgument;
import io.modelcontextprotocol.spec.McpSchema.GetPromptRequest;
import io.modelcontextprotocol.spec.McpSchema.LoggingLevel;
import io.modelcontextprotocol.spec.McpSchema.Prompt;
import io.modelcontextprotocol.spec.McpSchema.PromptReference;
import io.modelcontextprotocol.spec.McpSchema.ReadResourceRequest;
import io.modelcontextprotocol.spec.McpSchema.Resource;
import io.modelcontextprotocol.spec.McpSchema.ResourceReference;
import io.modelcontextprotocol.spec.McpSchema.ResourceTemplate;
import io.modelcontextprotocol.spec.McpSchema.TextContent;
import io.modelcontextprotocol.spec.McpSchema.TextResourceContents;
import io.modelcontextprotocol.spec.McpSchema.Tool;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;

/** Every kind of Spring client, on every transport, against every kind of Spring server. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class GatewayTest {
  private static final List<String> SERVERS = List.of("stdio", "sse", "streamable", "stateless");

  private final List<ConfigurableApplicationContext> applications = new ArrayList<>();
  private final List<Route> routes = new ArrayList<>();

  @BeforeAll
  void connect() {
    connect("SYNC", "mcpSyncClients");
    connect("ASYNC", "mcpAsyncClients");
    // Lists leave out a server that is slow to start, as a JVM on a busy machine is.
    await()
        .atMost(Agent.PATIENCE)
        .until(() -> all().allMatch(route -> forecast(route).isPresent()));
  }

  private void connect(String type, String bean) {
    var application = SpringApplication.run(Agent.class, "--spring.ai.mcp.client.type=" + type);
    applications.add(application);
    Agent agent = application.getBean(Agent.class);
    for (Object built : application.getBean(bean, List.class)) {
      Client client =
          built instanceof McpSyncClient sync ? Client.of(sync) : Client.of((McpAsyncClient) built);
      // Spring names a client "APPLICATION - CONNECTION".
      String connection = client.info().name().split(" - ")[1];
      for (String server : connection.endsWith("-alone") ? List.of("") : SERVERS) {
        routes.add(new Route(type, connection, server, client, agent.notices(connection)));
      }
    }
  }

  @AfterAll
  void disconnect() {
    applications.forEach(ConfigurableApplicationContext::close);
  }

  Stream<Route> all() {
    return routes.stream();
  }

  Stream<Route> stateful() {
    return all().filter(route -> !route.server().equals("stateless"));
  }

  @ParameterizedTest
  @MethodSource("all")
  void listsToolWithItsAnnotations(Route route) {
    Tool tool = forecast(route).orElseThrow();
    assertThat(tool.title()).isEqualTo("天气预报");
    assertThat(tool.description()).isEqualTo("根据城市名称获取天气预报");
    assertThat(tool.inputSchema().toString()).contains("城市名称");
    assertThat(tool.outputSchema().toString()).contains("celsius");
    assertThat(tool.annotations())
        .extracting("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
        .containsExactly(true, false, true, false);
  }

  private static Optional<Tool> forecast(Route route) {
    return route.client().tools().get().tools().stream()
        .filter(tool -> tool.name().equals(route.name("getForecast")))
        .findAny();
  }

  @ParameterizedTest
  @MethodSource("all")
  void answersPing(Route route) {
    assertThat(route.client().ping().get()).isEqualTo(Map.of());
  }

  @ParameterizedTest
  @MethodSource("all")
  void returnsStructuredContent(Route route) {
    assertThat(route.call("getForecast", Map.of("city", "北京")).structuredContent())
        .isEqualTo(Map.of("city", "北京", "sky", "晴 🌤", "celsius", 21));
  }

  @ParameterizedTest
  @MethodSource("all")
  void keepsToolErrorApartFromProtocolError(Route route) {
    var result = route.call("getForecast", Map.of("city", "月球"));
    assertThat(result.isError()).isTrue();
    assertThat(((TextContent) result.content().get(0)).text()).contains("未知城市：月球");
    assertThatThrownBy(() -> route.call("missing", Map.of()))
        .isInstanceOfSatisfying(
            McpError.class, error -> assertThat(error.getJsonRpcError().code()).isEqualTo(-32602));
  }

  @ParameterizedTest
  @MethodSource("all")
  void servesToolCallbackAsChatClientUsesIt(Route route) {
    assertThat(route.client().callbacks().getToolCallbacks())
        .filteredOn(tool -> tool.getToolDefinition().name().equals(route.name("getForecast")))
        .singleElement()
        .satisfies(tool -> assertThat(tool.call("{\"city\": \"上海\"}")).contains("上海", "晴"));
  }

  @ParameterizedTest
  @MethodSource("all")
  void readsResourceAndTemplate(Route route) {
    assertThat(route.client().resources().get().resources())
        .extracting(Resource::uri)
        .contains(route.uri("weather://cities"));
    assertThat(route.client().templates().get().resourceTemplates())
        .extracting(ResourceTemplate::uriTemplate)
        .contains(route.uri("weather://climate/{city}"));
    assertReads(route, "weather://cities", "北京、北海、上海");
    assertReads(route, "weather://climate/北京", "北京四季分明");
  }

  private static void assertReads(Route route, String uri, String text) {
    assertThat(route.client().read().apply(new ReadResourceRequest(route.uri(uri))).contents())
        .containsExactly(new TextResourceContents(route.uri(uri), "text/plain", text));
  }

  @ParameterizedTest
  @MethodSource("all")
  void getsPrompt(Route route) {
    String name = route.name("packing");
    assertThat(route.client().prompts().get().prompts()).extracting(Prompt::name).contains(name);
    var prompt = route.client().prompt().apply(new GetPromptRequest(name, Map.of("city", "北海")));
    assertThat(prompt.messages().get(0).content()).isEqualTo(new TextContent("去北海要带什么？"));
  }

  @ParameterizedTest
  @MethodSource("all")
  void completesPromptAndTemplate(Route route) {
    for (var reference :
        List.of(
            new PromptReference(route.name("packing")),
            new ResourceReference(route.uri("weather://climate/{city}")))) {
      var request = new CompleteRequest(reference, new CompleteArgument("city", "北"));
      assertThat(route.client().complete().apply(request).completion().values())
          .containsExactly("北京", "北海");
    }
  }

  @ParameterizedTest
  @MethodSource("stateful")
  void carriesLogsPingAndProgress(Route route) {
    route.client().setLoggingLevel().accept(LoggingLevel.INFO);
    route.notices().clear();
    assertThat(route.text("inspect", Map.of("station", "南站"))).isEqualTo("南站正常");
    // The SDK hands notifications to their consumers on other threads, in no fixed order.
    await().atMost(Agent.PATIENCE).until(() -> route.notices().size() >= 3);
    assertThat(route.notices())
        .containsExactlyInAnyOrder("INFO 正在巡检南站", route + " 1.0/2.0 一半", route + " 2.0/2.0 完成");
  }

  @ParameterizedTest
  @MethodSource("stateful")
  void carriesRoots(Route route) {
    assertThat(route.text("listRoots", Map.of())).isEqualTo("file:///" + route.connection());
  }

  @ParameterizedTest
  @MethodSource("stateful")
  void carriesSampling(Route route) {
    assertThat(route.text("writePoem", Map.of("topic", "春雨"))).isEqualTo("咏春雨");
  }

  @ParameterizedTest
  @MethodSource("stateful")
  void carriesElicitation(Route route) {
    assertThat(route.text("bookTrip", Map.of("order", UUID.randomUUID().toString())))
        .isEqualTo("上海，靠窗，第1次");
  }
}
