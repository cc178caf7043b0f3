package dev.minimq.spring;

import dev.minimq.Minimq;
import dev.minimq.Topic;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.springframework.beans.factory.support.DefaultSingletonBeanRegistry;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.Environment;
import org.springframework.core.env.MapPropertySource;
import org.springframework.test.context.ContextConfigurationAttributes;
import org.springframework.test.context.ContextCustomizer;
import org.springframework.test.context.ContextCustomizerFactory;
import org.springframework.test.context.MergedContextConfiguration;
import org.springframework.test.context.TestContextAnnotationUtils;

/** Starts a context's cluster. Classes whose customizers are equal may share a context. */
final class MinimqCustomizer implements ContextCustomizer {
    private static final String BEAN = "minimq";

    private final List<String> topics;
    private final List<String> flags;

    private MinimqCustomizer(AutoConfigureMinimq wanted) {
        topics = Arrays.asList(wanted.topics());
        flags = Arrays.asList(wanted.flags());
    }

    static AutoConfigureMinimq annotationOf(Class<?> testClass) {
        return TestContextAnnotationUtils.findMergedAnnotation(testClass, AutoConfigureMinimq.class);
    }

    @Override
    public void customizeContext(ConfigurableApplicationContext context, MergedContextConfiguration merged) {
        Minimq cluster = Minimq.start(flags.toArray(new String[0]));
        DefaultSingletonBeanRegistry beans = (DefaultSingletonBeanRegistry) context.getBeanFactory();
        beans.registerSingleton(BEAN, cluster);
        // The first to be registered is the last to be destroyed, so clients can say goodbye.
        beans.registerDisposableBean(BEAN, cluster::close);
        cluster.seed(topics.stream().map(Topic::new).toArray(Topic[]::new));
        Map<String, Object> properties = properties(cluster, context.getEnvironment());
        context.getEnvironment().getPropertySources().addFirst(new MapPropertySource(BEAN, properties));
    }

    private static Map<String, Object> properties(Minimq cluster, Environment environment) {
        Map<String, Object> properties = new HashMap<>();
        properties.put("minimq.namesrv", cluster.namesrvAddr());
        properties.put("minimq.grpc", cluster.grpcAddr());
        properties.put("minimq.url", cluster.url());
        properties.put("rocketmq.name-server", cluster.namesrvAddr());
        properties.put("spring.cloud.stream.rocketmq.binder.name-server", cluster.namesrvAddr());
        // In the gRPC starter, each of these also turns a client on.
        for (String client : Arrays.asList("producer", "simple-consumer", "push-consumer")) {
            String name = "rocketmq." + client + ".endpoints";
            if (environment.containsProperty(name)) {
                properties.put(name, cluster.grpcAddr());
            }
        }
        return properties;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof MinimqCustomizer
                && topics.equals(((MinimqCustomizer) other).topics)
                && flags.equals(((MinimqCustomizer) other).flags);
    }

    @Override
    public int hashCode() {
        return Objects.hash(topics, flags);
    }

    static final class Factory implements ContextCustomizerFactory {
        @Override
        public ContextCustomizer createContextCustomizer(Class<?> type, List<ContextConfigurationAttributes> unused) {
            AutoConfigureMinimq wanted = annotationOf(type);
            return wanted == null ? null : new MinimqCustomizer(wanted);
        }
    }
}
