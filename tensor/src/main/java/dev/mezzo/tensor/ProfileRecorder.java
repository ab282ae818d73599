package dev.mezzo.tensor;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.MemoryLedger;
import dev.mezzo.kernels.Backend;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.spi.Observer;
import dev.mezzo.tensor.spi.OperationInfo;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Times the work that a {@link Profiler}'s thread announces, and books its allocations to it. */
final class ProfileRecorder implements Observer {
    static final String BETWEEN = "(between operations)";

    static final String OLDER = "(before the profile)";

    private static final int MOST_SPANS = 200_000;
    private static final Site NOWHERE = new Site(BETWEEN, "", false);

    record Site(String operation, String layer, boolean backward) {}

    record Row(Site site, @Nullable DType dtype, @Nullable Backend backend) {}

    /** One call. Its times are in nanoseconds, from the profile's start. */
    record Span(Row row, long start, long nanos, long multiplyAdds, long bytes, long liveBytes) {}

    private static final class Totals {
        long calls;
        long nanos;
        long multiplyAdds;
        long bytes;
    }

    final List<Span> spans = new ArrayList<>();

    private final @Nullable Observer outer;
    private final Map<Row, Totals> totals = new LinkedHashMap<>();
    private final MemoryLedger<Site> ledger = MemoryLedger.open(NOWHERE);
    private final long opened = System.nanoTime();
    private @Nullable Duration lasted;
    private Site site = NOWHERE;
    private long begun;

    ProfileRecorder(@Nullable Observer outer) {
        this.outer = outer;
    }

    @Override
    public void begin(String work, String layer, boolean backward) {
        if (outer != null) {
            outer.begin(work, layer, backward);
        }
        site = new Site(work, layer, backward);
        ledger.bookTo(site);
        begun = System.nanoTime();
    }

    @Override
    public void beforeWrite(List<Tensor> arguments) {
        if (outer != null) {
            outer.beforeWrite(arguments);
        }
    }

    @Override
    public void end() {
        add(System.nanoTime(), new Row(site, null, null), 0, 0);
        if (outer != null) {
            outer.end();
        }
    }

    @Override
    public void observe(Event event) {
        long now = System.nanoTime();
        DType dtype = dtypeOf(event);
        Backend backend = dtype == null || event.multiplyAdds() == 0 ? null : Backend.serving(dtype);
        add(now, new Row(site, dtype, backend), event.multiplyAdds(), bytesOf(event));
        if (outer != null) {
            outer.observe(event);
        }
    }

    private void add(long now, Row row, long multiplyAdds, long bytes) {
        ledger.bookTo(NOWHERE);
        Totals sum = totals.computeIfAbsent(row, _ -> new Totals());
        sum.calls++;
        sum.nanos += now - begun;
        sum.multiplyAdds += multiplyAdds;
        sum.bytes += bytes;
        if (spans.size() < MOST_SPANS) {
            spans.add(new Span(row, begun - opened, now - begun, multiplyAdds, bytes, ledger.liveBytes()));
        }
    }

    /** Indices, masks and Java numbers do not say what an operation computes in. */
    private static @Nullable DType dtypeOf(Event event) {
        for (int i = 0; i < event.readAs().size(); i++) {
            Handle input = Handle.of(event.inputs().get(i));
            if (input.dtype().isFloating() && !input.isNumber()) {
                return event.readAs().get(i);
            }
        }
        return event.results().isEmpty() ? null : event.results().getFirst().dtype();
    }

    private static long bytesOf(Event event) {
        if (event.operation().kind() != OperationInfo.Kind.VIEW) {
            return bytesOf(event.inputs()) + bytesOf(event.results());
        }
        long copied = 0;
        for (Tensor result : event.results()) {
            boolean shared = false;
            for (Tensor input : event.inputs()) {
                shared |= Handle.of(input).storage() == Handle.of(result).storage();
            }
            copied += shared ? 0 : bytesOf(List.of(result));
        }
        return 2 * copied;
    }

    private static long bytesOf(List<Tensor> tensors) {
        long bytes = 0;
        for (Tensor tensor : tensors) {
            Handle handle = Handle.of(tensor);
            // An expanded tensor has fewer elements than its shape.
            long elements = Math.min(
                    handle.numel(), handle.layout().end() - handle.layout().offset());
            bytes += handle.isNumber() ? 0 : elements * handle.stored().byteSize();
        }
        return bytes;
    }

    List<Profiler.Entry> entries() {
        List<Profiler.Entry> entries = new ArrayList<>();
        totals.forEach((row, sum) -> entries.add(new ProfileEntry(
                row.site.operation,
                row.site.layer,
                row.site.backward,
                Optional.ofNullable(row.dtype),
                Optional.ofNullable(row.backend),
                sum.calls,
                Duration.ofNanos(sum.nanos),
                sum.multiplyAdds,
                sum.bytes)));
        entries.sort(Comparator.comparing(Profiler.Entry::time).reversed());
        return List.copyOf(entries);
    }

    List<Profiler.Allocation> peak() {
        MemoryLedger.Peak<Site> peak = ledger.peak();
        List<Profiler.Allocation> parts = new ArrayList<>();
        peak.held()
                .forEach((at, bytes) -> parts.add(new ProfileAllocation(at.operation, at.layer, at.backward, bytes)));
        long booked = parts.stream().mapToLong(Profiler.Allocation::bytes).sum();
        parts.add(new ProfileAllocation(OLDER, "", false, peak.bytes() - booked));
        return parts.stream()
                .filter(part -> part.bytes() > 0)
                .sorted(Comparator.comparingLong(Profiler.Allocation::bytes).reversed())
                .toList();
    }

    Duration elapsed() {
        return lasted != null ? lasted : Duration.ofNanos(System.nanoTime() - opened);
    }

    void stop() {
        lasted = elapsed();
        ledger.close();
    }
}
