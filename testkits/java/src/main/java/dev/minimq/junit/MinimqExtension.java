package dev.minimq.junit;

import dev.minimq.Minimq;
import dev.minimq.Topic;
import java.util.Arrays;
import java.util.Optional;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterTestExecutionCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;
import org.junit.platform.commons.support.AnnotationSupport;

/** Does what {@link MinimqTest} says. A nested class shares the cluster, unless it is annotated too. */
final class MinimqExtension implements BeforeAllCallback, BeforeEachCallback, AfterTestExecutionCallback,
        AfterAllCallback, ParameterResolver {
    private static final ExtensionContext.Namespace NAMESPACE =
            ExtensionContext.Namespace.create(MinimqExtension.class);

    @Override
    public void beforeAll(ExtensionContext context) {
        cluster(context);
    }

    @Override
    public void beforeEach(ExtensionContext context) {
        if (annotation(owner(context)).get().reset()) {
            cluster(context).reset();
        }
    }

    @Override
    public void afterTestExecution(ExtensionContext context) {
        context.getExecutionException().ifPresent(cluster(context)::addReportTo);
    }

    @Override
    public void afterAll(ExtensionContext context) {
        Minimq own = context.getStore(NAMESPACE).remove(context.getUniqueId(), Minimq.class);
        if (own != null) {
            own.close();
        }
    }

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        return parameter.getParameter().getType() == Minimq.class;
    }

    @Override
    public Object resolveParameter(ParameterContext parameter, ExtensionContext context) {
        return cluster(context);
    }

    private static Minimq cluster(ExtensionContext context) {
        ExtensionContext owner = owner(context);
        return owner.getStore(NAMESPACE)
                .getOrComputeIfAbsent(owner.getUniqueId(), id -> start(annotation(owner).get()), Minimq.class);
    }

    private static Minimq start(MinimqTest wanted) {
        Minimq cluster = Minimq.start(wanted.flags());
        try {
            cluster.seed(Arrays.stream(wanted.topics()).map(Topic::new).toArray(Topic[]::new));
            return cluster;
        } catch (RuntimeException e) {
            cluster.close();
            throw e;
        }
    }

    /** The context of the nearest annotated class. */
    private static ExtensionContext owner(ExtensionContext context) {
        return annotation(context).isPresent() ? context : owner(context.getParent().get());
    }

    private static Optional<MinimqTest> annotation(ExtensionContext context) {
        return AnnotationSupport.findAnnotation(context.getElement(), MinimqTest.class);
    }
}
