package weather;

import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.builder.SpringApplicationBuilder;

/** A Spring AI server on any of its transports. */
@SpringBootApplication(proxyBeanMethods = false)
public class Server {
  /** Starts one application for each profile named, so that they share the cost of a JVM. */
  public static void main(String[] profiles) {
    for (String profile : profiles) {
      var application = new SpringApplicationBuilder(Server.class).profiles(profile).run();
      String port = application.getEnvironment().getProperty("local.server.port");
      if (port != null) {
        System.err.println(profile + " server: http://127.0.0.1:" + port);
      }
    }
  }
}
