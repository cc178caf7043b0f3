package dev.minimq.spring;

import dev.minimq.Minimq;
import org.springframework.test.context.TestContext;
import org.springframework.test.context.support.AbstractTestExecutionListener;

/** Resets the cluster before each test, and reports on it after one that failed. */
final class MinimqListener extends AbstractTestExecutionListener {
    /** Before Spring's SQL scripts and Boot's mock resets, so that old messages stop arriving first. */
    @Override
    public int getOrder() {
        return 3500;
    }

    @Override
    public void beforeTestMethod(TestContext test) {
        AutoConfigureMinimq wanted = MinimqCustomizer.annotationOf(test.getTestClass());
        if (wanted != null && wanted.reset()) {
            cluster(test).reset();
        }
    }

    @Override
    public void afterTestExecution(TestContext test) {
        if (test.getTestException() != null && MinimqCustomizer.annotationOf(test.getTestClass()) != null) {
            cluster(test).addReportTo(test.getTestException());
        }
    }

    private static Minimq cluster(TestContext test) {
        return test.getApplicationContext().getBean(Minimq.class);
    }
}
