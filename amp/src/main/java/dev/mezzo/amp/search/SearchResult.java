package dev.mezzo.amp.search;

import dev.mezzo.amp.Policy;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

record SearchResult(
        boolean fits,
        Policy policy,
        double tolerance,
        double error,
        double heldBackError,
        double lowShare,
        long bytesBefore,
        long bytesAfter,
        List<PolicySearch.Decision> decisions,
        List<PolicySearch.Trial> trials,
        int runs)
        implements PolicySearch.Result {
    record Verdict(String layer, String subject, String choice, double errorAlone, Optional<String> exception)
            implements PolicySearch.Decision {
        @Override
        public String toString() {
            return "%s%s stays %s%s"
                    .formatted(
                            subject,
                            layer.isEmpty() ? "" : " in " + layer,
                            choice,
                            exception.map(why -> ": " + why).orElse(""));
        }
    }

    record Point(long bytes, double lowShare, double error) implements PolicySearch.Trial {}

    @Override
    public String toString() {
        if (!fits) {
            return String.format(
                    Locale.ROOT,
                    "nothing could be lowered within %.3g in %d runs%s; allow a larger tolerance, a finer format or more runs",
                    tolerance,
                    runs,
                    trials.stream()
                            .map(PolicySearch.Trial::error)
                            .min(Comparator.naturalOrder())
                            .map(least -> String.format(Locale.ROOT, " (the least error was %.3g)", least))
                            .orElse(""));
        }
        String summary = String.format(
                Locale.ROOT,
                "error %.3g, and %.3g on the samples held back; %.1f%% of the multiply-adds are low; the weights have %,d bytes, from %,d; %d runs",
                error,
                heldBackError,
                100 * lowShare,
                bytesAfter,
                bytesBefore,
                runs);
        return Stream.concat(
                        decisions.stream()
                                .filter(decision -> decision.exception().isPresent())
                                .map(Object::toString),
                        Stream.of(summary))
                .collect(Collectors.joining("\n"));
    }
}
