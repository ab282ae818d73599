package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Observer.Event;
import dev.mezzo.tensor.spi.OperationInfo;
import dev.mezzo.tensor.spi.Tensors;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.WeakHashMap;
import java.util.function.BinaryOperator;

/**
 * Finds the operations whose results stay finite and lose their digits.
 *
 * <p>An operation's own error does not show them all: angles in bf16 are as right as any other product, and their sines are
 * not. So each tensor carries the error of the operation that lowered it. An operation that reads such a tensor runs again on
 * inputs that are shaken by that much, which shows how it passes the error on.
 */
final class QuietLosses {
    /** A loss is an error of this many times the most that one rounding makes. */
    private static final double ROUNDINGS = 4;

    /** By how much an operation must magnify an error. A softmax or a square does so a little in any model. */
    private static final double MAGNIFICATION = 8;

    /** Shaking by more could change a sign. */
    private static final double MOST_SHAKING = 0.25;

    /** The operation that lowered a value, and the rule under which it would not have. */
    private record Origin(OperationInfo operation, String layer, DType dtype, Rule cure) {}

    private record Carried(Origin origin, double error) {}

    private record Loss(Trace.Culprit culprit, double error) {}

    private final Map<Object, Carried> carried = new WeakHashMap<>();
    private final Map<List<Object>, Loss> losses = new LinkedHashMap<>();

    List<Trace.Culprit> worstFirst() {
        return losses.values().stream()
                .sorted(Comparator.comparingDouble(Loss::error).reversed())
                .map(Loss::culprit)
                .toList();
    }

    void note(Event event, Trace.Checks checks, PolicyRecaster autocast) {
        Optional<DType> narrow = Diagnosis.narrowDtype(event);
        boolean governed = !event.backward() && event.operation().hasRule() && autocast.isOn();
        boolean lost = narrow.isPresent() && checks.relativeError() > limit(narrow.get());
        if (lost) {
            noteOwn(event, checks, narrow.orElseThrow(), governed);
        }
        if (event.backward() || event.operation().kind() == OperationInfo.Kind.IN_PLACE || checks.values() == 0) {
            return;
        }
        boolean lowers = governed && narrow.isPresent() && autocast.rule(event.operation()) == Rule.ALWAYS;
        Optional<Carried> passed = lowers
                ? Optional.of(new Carried(
                        new Origin(
                                event.operation(), event.layer(), narrow.orElseThrow(), TraceCulprit.widening(event)),
                        checks.relativeError()))
                : passOn(event, checks.relativeError());
        // What has been reported is not reported again by each operation that it reaches.
        if (!lost) {
            passed.ifPresent(error -> event.results().forEach(result -> carried.put(Tensors.memoryOf(result), error)));
        }
    }

    private static double limit(DType dtype) {
        int digits = switch (dtype) {
            case F16 -> 11;
            case BF16 -> 8;
            case I8 -> 6;
            default -> 3;
        };
        return Math.scalb(ROUNDINGS, -digits);
    }

    private void noteOwn(Event event, Trace.Checks checks, DType dtype, boolean governed) {
        boolean underflows = dtype == DType.F16 && (checks.flushed() > 0 || checks.largest() < 0x1p-14);
        String finding = "is off by %s in %s%s; "
                .formatted(
                        percent(checks.relativeError()),
                        TraceTable.name(dtype),
                        underflows ? ", where small values underflow" : "");
        Trace.Culprit culprit;
        if (event.backward() && dtype == DType.F16) {
            culprit = TraceCulprit.of(event, finding + "use a GradScaler or raise its scale, or use BF16");
        } else if (governed || event.backward()) {
            culprit = curedInLayer(
                    new Origin(
                            event.operation(),
                            event.layer(),
                            dtype,
                            event.backward() ? Rule.FP32 : TraceCulprit.widening(event)),
                    event.backward(),
                    finding);
        } else {
            culprit = TraceCulprit.of(event, finding + "the program chose that dtype, so use F32 there");
        }
        keepWorst(culprit, checks.relativeError());
    }

    private Optional<Carried> passOn(Event event, double ownError) {
        Optional<Carried> worst = event.inputs().stream()
                .flatMap(input -> carriedBy(input).stream())
                .max(Comparator.comparingDouble(Carried::error));
        // A user's operation may draw random numbers or count its calls, and a trace changes no result.
        if (worst.isEmpty() || !event.operation().isBuiltIn()) {
            return worst;
        }
        List<Tensor> shaken = event.inputs().stream()
                .map(input -> shaken(input, event.inputs()))
                .toList();
        double error = ValueStatistics.of(event.inF32().apply(shaken), event.unrounded())
                .checks()
                .relativeError();
        Origin origin = worst.get().origin();
        if (error < MAGNIFICATION * worst.get().error() || error < limit(origin.dtype())) {
            return Optional.of(new Carried(origin, Math.hypot(error, ownError)));
        }
        String finding = "is off by %s in %s, which %s%s makes %s; "
                .formatted(
                        percent(worst.get().error()),
                        TraceTable.name(origin.dtype()),
                        event.operation(),
                        event.layer().isEmpty() || event.layer().equals(origin.layer())
                                ? ""
                                : " in layer " + event.layer(),
                        percent(error));
        keepWorst(curedInLayer(origin, false, finding), error);
        return Optional.empty();
    }

    private Optional<Carried> carriedBy(Tensor input) {
        return Optional.ofNullable(input.dtype().isFloating() ? carried.get(Tensors.memoryOf(input)) : null)
                .filter(each -> each.error() > 0);
    }

    /** The noise comes from no generator, whose draws a recomputed block would count. It is alike for a tensor that is given twice. */
    private Tensor shaken(Tensor input, List<Tensor> all) {
        Optional<Carried> error = carriedBy(input);
        if (error.isEmpty()) {
            return input;
        }
        double step = Math.sqrt(2.0 + 3 * all.indexOf(input) + 0.1);
        Tensor turns = Tensor.arange(1, input.numel() + 1, 1, DType.F64).mul(step);
        Tensor noise =
                turns.sub(turns.round()).to(DType.F32).reshape(input.shape().toArray());
        return input.to(DType.F32)
                .mul(noise.mul(Math.sqrt(12) * Math.min(error.get().error(), MOST_SHAKING))
                        .add(1));
    }

    private static Trace.Culprit curedInLayer(Origin origin, boolean backward, String finding) {
        LayerPattern path = new LayerPattern(origin.layer().isEmpty() ? "." : origin.layer());
        return TraceCulprit.cured(
                origin.operation(), origin.layer(), backward, finding, origin.cure(), Optional.of(path));
    }

    private void keepWorst(Trace.Culprit culprit, double error) {
        losses.merge(
                List.of(culprit.layer(), culprit.operation(), culprit.backward()),
                new Loss(culprit, error),
                BinaryOperator.maxBy(Comparator.comparingDouble(Loss::error)));
    }

    private static String percent(double share) {
        return new BigDecimal(100 * share, new MathContext(2)).toPlainString() + "%";
    }
}
