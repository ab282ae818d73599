package dev.mezzo.io;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.BiPredicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * A tensor of an open file that has not been read yet.
 *
 * @param changes what is done to it, in order, each time it is read
 */
record StoredTensor(TensorFile file, String name, List<UnaryOperator<Tensor>> changes) {
    /** What reading gives, but for the values. */
    record Form(DType dtype, Shape shape) {
        static Form of(Tensor tensor) {
            return new Form(tensor.dtype(), tensor.shape());
        }

        /** Integers in place of floats are quantised weights, which a cast would turn into nonsense. */
        boolean fits(Tensor target) {
            return shape.equals(target.shape())
                    && !(dtype.isInteger() && target.dtype().isFloating());
        }
    }

    StoredTensor(TensorFile file, String name) {
        this(file, name, List.of());
    }

    StoredTensor then(UnaryOperator<Tensor> change) {
        return new StoredTensor(
                file, name, Stream.concat(changes.stream(), Stream.of(change)).toList());
    }

    Tensor read() throws IOException {
        Tensor tensor = file.read(name);
        for (UnaryOperator<Tensor> change : changes) {
            tensor = change.apply(tensor);
        }
        return tensor;
    }

    TensorStream stream() throws IOException {
        return changes.isEmpty() ? file.stream(name) : TensorStream.of(read());
    }

    /** The header tells it, unless the tensor is changed on the way. */
    private Form form() throws IOException {
        file.stream(name).requireReadable();
        if (changes.isEmpty()) {
            return new Form(file.dtype(name), file.shape(name));
        }
        try (var _ = MemoryScope.open()) {
            return Form.of(read());
        }
    }

    static Weights.Mismatch compare(Map<String, StoredTensor> stored, Map<String, Tensor> targets) throws IOException {
        return compare(stored, targets, (_, _) -> false);
    }

    /**
     * Compares, and changes no target.
     *
     * @param lacksItsScale tells whether a tensor that is read in some dtype would be wrong on its own
     * @throws IOException if Mezzo cannot read a tensor that has a target
     */
    static Weights.Mismatch compare(
            Map<String, StoredTensor> stored,
            Map<String, Tensor> targets,
            BiPredicate<StoredTensor, DType> lacksItsScale)
            throws IOException {
        List<String> missing = new ArrayList<>();
        List<Weights.Misshapen> misshapen = new ArrayList<>();
        for (var named : targets.entrySet()) {
            StoredTensor given = stored.get(named.getKey());
            if (given == null) {
                missing.add(named.getKey());
                continue;
            }
            Form form = given.form();
            Tensor target = named.getValue();
            if (!form.fits(target) || lacksItsScale.test(given, form.dtype)) {
                misshapen.add(
                        new Weights.Misshapen(named.getKey(), form.dtype, form.shape, target.dtype(), target.shape()));
            }
        }
        List<String> extra = stored.keySet().stream()
                .filter(name -> !targets.containsKey(name))
                .toList();
        return new Weights.Mismatch(missing, extra, misshapen);
    }
}
