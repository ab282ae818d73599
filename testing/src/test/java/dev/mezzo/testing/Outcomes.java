package dev.mezzo.testing;

import java.util.HashMap;
import java.util.Map;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs tests that are meant to fail, on the real engines. */
final class Outcomes {
    private Outcomes() {}

    /** Returns the failure of each test method by its name, which is empty for one that passed. */
    static Map<String, String> of(Class<?> tests) {
        Map<String, String> outcomes = new HashMap<>();
        var request = LauncherDiscoveryRequestBuilder.request()
                .selectors(DiscoverySelectors.selectClass(tests))
                .configurationParameter("jqwik.database", "")
                .configurationParameter("jqwik.reporting.usejunitplatform", "true")
                .build();
        LauncherFactory.create().execute(request, new TestExecutionListener() {
            @Override
            public void executionFinished(TestIdentifier test, TestExecutionResult result) {
                if (test.getSource().orElse(null) instanceof MethodSource method) {
                    outcomes.put(
                            method.getMethodName(),
                            result.getThrowable()
                                    .map(thrown -> "" + thrown.getMessage())
                                    .orElse(""));
                }
            }
        });
        return outcomes;
    }
}
