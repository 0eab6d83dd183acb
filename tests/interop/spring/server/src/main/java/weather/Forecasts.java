package weather;

import java.util.List;
import org.springframework.ai.mcp.annotation.McpArg;
import org.springframework.ai.mcp.annotation.McpComplete;
import org.springframework.ai.mcp.annotation.McpPrompt;
import org.springframework.ai.mcp.annotation.McpResource;
import org.springframework.ai.mcp.annotation.McpTool;
import org.springframework.ai.mcp.annotation.McpTool.McpAnnotations;
import org.springframework.ai.mcp.annotation.McpToolParam;
import org.springframework.stereotype.Component;

/** What needs no session, and so is served on every transport. */
@Component
public class Forecasts {
  private static final List<String> CITIES = List.of("北京", "北海", "上海");

  /** The structured result of a tool. */
  public record Forecast(String city, String sky, int celsius) {}

  /** Fails for a city that it doesn't know. */
  @McpTool(
      title = "天气预报",
      description = "根据城市名称获取天气预报",
      generateOutputSchema = true,
      annotations =
          @McpAnnotations(
              readOnlyHint = true,
              destructiveHint = false,
              idempotentHint = true,
              openWorldHint = false))
  public Forecast getForecast(@McpToolParam(description = "城市名称") String city) {
    if (!CITIES.contains(city)) {
      throw new IllegalArgumentException("未知城市：" + city);
    }
    return new Forecast(city, "晴 🌤", 21);
  }

  @McpResource(uri = "weather://cities", name = "cities", mimeType = "text/plain")
  public String cities() {
    return String.join("、", CITIES);
  }

  @McpResource(uri = "weather://climate/{city}", name = "climate", mimeType = "text/plain")
  public String climate(String city) {
    return city + "四季分明";
  }

  @McpPrompt(name = "packing", description = "行李建议")
  public String packing(@McpArg(name = "city", required = true) String city) {
    return "去" + city + "要带什么？";
  }

  @McpComplete(prompt = "packing")
  public List<String> completePacking(String start) {
    return CITIES.stream().filter(city -> city.startsWith(start)).toList();
  }

  @McpComplete(uri = "weather://climate/{city}")
  public List<String> completeClimate(String start) {
    return completePacking(start);
  }
}
