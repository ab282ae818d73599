package dev.mezzo.io;

import dev.mezzo.core.DType;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Finds quantised weights that are stored as floats. Such a tensor holds codes, which mean nothing without a scale that
 * is stored beside it. How that applies is not in the file, so Mezzo does not guess.
 *
 * @param taken the stored names of the tensors that the model has
 * @param extra those of the tensors that it lacks, unless the caller has left them out
 */
record Scales(Set<String> taken, Set<String> extra) {
    /** What quantisers add to a weight's name. */
    private static final List<String> ENDINGS =
            List.of("_scale", "_scales", "_scale_inv", "_scale_2", "_global_scale", "_zero_point", ".scale", "._scale");

    /** What others put in the place of its last part. */
    private static final List<String> SIBLINGS = List.of("scale_weight", "weights_scaling_factor");

    /** These also name ordinary parameters, and so count only beside fp8. */
    private static final List<String> FP8_SIBLINGS = List.of("scale", "scales", "scale_inv");

    static Scales of(Map<String, StoredTensor> stored, Set<String> modelNames) {
        Scales scales = new Scales(new HashSet<>(), new HashSet<>());
        stored.forEach((name, tensor) -> (modelNames.contains(name) ? scales.taken : scales.extra).add(tensor.name()));
        return scales;
    }

    /** Tells whether a tensor, read as {@code dtype}, would reach the model while its scale does not. */
    boolean isLackingFor(StoredTensor tensor, DType dtype) {
        String name = tensor.name();
        if (isFp8(tensor.file().dtype(name))) {
            // Leaving the scale out does not make the codes right. Whoever widens them has taken it on.
            return isFp8(dtype)
                    && Stream.concat(companions(name), siblings(name, FP8_SIBLINGS))
                            .anyMatch(scale -> tensor.file().names().contains(scale) && !taken.contains(scale));
        }
        // Wider floats may be codes that were cast, or true weights whose scale is a leftover.
        return dtype.isFloating() && name.endsWith("weight") && companions(name).anyMatch(extra::contains);
    }

    /** Returns the tensors of a file that are, or may be, the scales of a tensor of codes. */
    static List<String> beside(TensorFile file, String name) {
        Stream<String> scales = companions(name.replaceFirst("_packed$", "")).filter(file.names()::contains);
        if (isFp8(file, name)) {
            // Quantisers do not agree on names. In a file that was only cast, a parameter named scale is fp8 too.
            String layer = layerOf(name);
            scales = Stream.concat(
                    scales,
                    file.names().stream()
                            .filter(other -> other.contains(name)
                                    || (other.startsWith(layer)
                                            && layerOf(other).equals(layer)))
                            .filter(other -> other.toLowerCase(Locale.ROOT).contains("scal") && !isFp8(file, other)));
        }
        return scales.distinct().toList();
    }

    private static boolean isFp8(TensorFile file, String name) {
        return file.canRead(name) && isFp8(file.dtype(name));
    }

    private static String layerOf(String name) {
        return name.substring(0, name.lastIndexOf('.') + 1);
    }

    private static Stream<String> companions(String name) {
        return Stream.concat(ENDINGS.stream().map(name::concat), siblings(name, SIBLINGS));
    }

    private static Stream<String> siblings(String name, List<String> lastParts) {
        return lastParts.stream().map(layerOf(name)::concat).filter(other -> !other.equals(name));
    }

    private static boolean isFp8(DType dtype) {
        return dtype.isFloating() && dtype.byteSize() == 1;
    }
}
