package weather;

import io.modelcontextprotocol.spec.McpSchema.ElicitResult.Action;
import io.modelcontextprotocol.spec.McpSchema.Root;
import io.modelcontextprotocol.spec.McpSchema.TextContent;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.springframework.ai.mcp.annotation.McpTool;
import org.springframework.ai.mcp.annotation.context.McpSyncRequestContext;
import org.springframework.stereotype.Component;

/** Tools that talk back to their caller. Spring leaves them out of a STATELESS server. */
@Component
public class Trips {
  private final Map<String, Integer> runs = new ConcurrentHashMap<>();

  /** The form that a caller fills in. */
  public record Answer(String choice) {}

  /** Sends a log message, a ping and progress. */
  @McpTool(description = "巡检气象站")
  public String inspect(McpSyncRequestContext context, String station) {
    context.info("正在巡检" + station);
    context.ping();
    context.progress(step -> step.progress(1).total(2).message("一半"));
    context.progress(step -> step.progress(2).total(2).message("完成"));
    return station + "正常";
  }

  @McpTool(description = "列出工作目录")
  public String listRoots(McpSyncRequestContext context) {
    return context.roots().roots().stream().map(Root::uri).collect(Collectors.joining(" "));
  }

  @McpTool(description = "请模型写诗")
  public String writePoem(McpSyncRequestContext context, String topic) {
    return ((TextContent) context.sample(topic).content()).text();
  }

  /** Asks twice, and says how often it has run for this order, so that a replay shows. */
  @McpTool(description = "预订行程")
  public String bookTrip(McpSyncRequestContext context, String order) {
    int run = runs.merge(order, 1, Integer::sum);
    var city = context.elicit(form -> form.message("去哪里？"), Answer.class);
    if (city.action() != Action.ACCEPT) {
      return "未预订：" + city.action();
    }
    var seat = context.elicit(form -> form.message("坐哪里？"), Answer.class);
    return "%s，%s，第%d次"
        .formatted(city.structuredContent().choice(), seat.structuredContent().choice(), run);
  }
}
