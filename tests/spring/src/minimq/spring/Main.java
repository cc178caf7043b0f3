package minimq.spring;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.stream.function.StreamBridge;
import org.springframework.context.ApplicationContext;

/** One Spring Boot application that uses the starter and the Cloud Stream binder. */
@SpringBootApplication
public class Main {
    public static void main(String[] arguments) throws Exception {
        System.setProperty("run", Scenarios.RUN);
        // Listeners start with the application, so their topics have to exist first.
        createTopics(names("spread", "ordered", "ask", "stream"), "--brokers=2", "--queues=2");
        createTopics(names("plain", "modes", "batch", "large", "delayed", "tags", "prices", "all", "pulled", "flaky",
                "failing", "settled", "checked", "traced", "traces", "stream-tags", "stream-delayed", "stream-failing"));
        createTopics(List.of("%DLQ%" + Scenarios.name("failing"), "blue%" + Scenarios.name("blue")));

        ApplicationContext application = SpringApplication.run(Main.class);
        Scenarios scenarios = new Scenarios(arguments.length > 0 ? arguments[0] : "");
        application.getBean(StarterScenarios.class).addTo(scenarios);
        application.getBean(BinderScenarios.class).addTo(scenarios, application.getBean(StreamBridge.class));
        // Closing the clients one by one would take longer than the scenarios.
        Runtime.getRuntime().halt(scenarios.allPass() ? 0 : 1);
    }

    private static List<String> names(String... names) {
        return Stream.of(names).map(Scenarios::name).toList();
    }

    private static void createTopics(List<String> topics, String... options) throws Exception {
        List<String> command = new ArrayList<>(List.of("../support/admin.py", "topic"));
        command.addAll(topics);
        command.addAll(List.of(options));
        Scenarios.expect(new ProcessBuilder(command).inheritIO().start().waitFor(), 0);
    }
}
