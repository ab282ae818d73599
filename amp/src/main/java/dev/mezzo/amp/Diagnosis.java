package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Observer.Event;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Decides whether an operation is to blame for its non-finite results, and what would help.
 *
 * @param inputs what the operation read, before it wrote anything
 */
record Diagnosis(Event event, ValueStatistics inputs, ValueStatistics results, PolicyRecaster autocast) {
    /** These put in a value that the program chose, and a mask's -1e9 is meant to act as an infinity. */
    private static final Set<String> FILLS = Set.of("maskedFill", "fillInPlace", "pad");

    private static final String LOWER_SCALE = "lower the loss scale, as a dynamic one does by itself";

    Optional<Trace.Culprit> culprit() {
        if (isFill()) {
            return Optional.empty();
        } else if (event.backward()
                && ValueStatistics.of(event.inputs().subList(0, event.readAs().size()))
                        .hasInfinity()) {
            // No earlier step was blamed, so this came of the loss scale itself, or of summing a tensor's gradients.
            return Optional.of(blame("began from a gradient too large for %s; %s"
                    .formatted(TraceTable.name(event.readAs().getFirst()), LOWER_SCALE)));
        } else if (results.hasOverflow()) {
            return Optional.of(event.backward() ? backwardOverflow() : forwardOverflow());
        } else if (results.hasNaN() && inputs.hasNaN()) {
            return Optional.of(blame("was given NaN that no traced operation made; check the data and the parameters"));
        } else if (results.hasNaN() && inputs.hasInfinity()) {
            return Optional.of(
                    blame("made NaN from infinite inputs; check the data, and that no mask hides a whole row"));
        } else if (inputs.hasInfinity()) {
            return Optional.empty();
        } else if (isFactory()
                || (event.operation().kind() == OperationInfo.Kind.IN_PLACE
                        && isNarrow(event.readAs().getFirst()))) {
            return Optional.of(blame("made values that are not finite in %s, the dtype it was told to write; use F32"
                    .formatted(TraceTable.name(event.results().getFirst().dtype()))));
        }
        return Optional.of(
                blame(("made %s from finite inputs, and would in f32 too; check that they are in its domain, and"
                                + " lower the learning rate if they have grown large")
                        .formatted(results.hasNaN() ? "NaN" : "an infinity")));
    }

    private boolean isFill() {
        boolean choosesScalar = event.operation().key().equals("where")
                && event.inputs().stream().skip(1).anyMatch(branch -> branch.rank() == 0);
        return !event.backward()
                && (choosesScalar || FILLS.contains(event.operation().key()));
    }

    private boolean isFactory() {
        return event.operation().key().equals("arange")
                || event.operation().key().equals("linspace");
    }

    private Trace.Culprit forwardOverflow() {
        if (!event.operation().hasRule()) {
            return blame(overflow() + "; cast to BF16 or F32 instead, or saturate");
        } else if (!autocast.isOn()) {
            return blame(overflow() + "; autocast is off there, so cast its inputs with to(DType.F32)");
        }
        return override(TraceCulprit.widening(event), "");
    }

    private Trace.Culprit backwardOverflow() {
        // A gradient has its tensor's dtype, which no rule for the operation that reads the tensor can change.
        return event.results().stream().map(Tensor::dtype).anyMatch(Diagnosis::isNarrow)
                ? blame(overflow() + "; " + LOWER_SCALE + ", or use BF16")
                : override(Rule.FP32, LOWER_SCALE + ", or ");
    }

    private Trace.Culprit override(Rule rule, String alternative) {
        return TraceCulprit.cured(
                event.operation(),
                event.layer(),
                event.backward(),
                overflow() + "; " + alternative,
                rule,
                Optional.empty());
    }

    private String overflow() {
        DType dtype =
                narrowDtype(event).orElseGet(() -> event.results().getFirst().dtype());
        return String.format(
                Locale.ROOT,
                "overflowed %s (its inputs reach %.3g, and its results %.3g)",
                TraceTable.name(dtype),
                inputs.checks().largest(),
                results.checks().largest());
    }

    private Trace.Culprit blame(String finding) {
        return TraceCulprit.of(event, finding);
    }

    /** Returns the first dtype of under 32 bits that an operation wrote or read. */
    static Optional<DType> narrowDtype(Event event) {
        if (event.readAs().contains(DType.I8)
                && event.readAs().getFirst() != event.inputs().getFirst().dtype()) {
            return Optional.of(DType.I8);
        }
        return Stream.concat(event.results().stream().map(Tensor::dtype), event.readAs().stream())
                .filter(Diagnosis::isNarrow)
                .findFirst();
    }

    static boolean isNarrow(DType dtype) {
        return dtype.isFloating() && dtype.byteSize() < 4;
    }
}
