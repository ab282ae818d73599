package dev.mezzo.io;

import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A tensor of an open file that has not been read yet. */
record StoredTensor(TensorFile file, String name) {
    Tensor read() throws IOException {
        return file.read(name);
    }

    /** Integers in place of floats are quantised weights, which a cast would turn into nonsense. */
    boolean fits(Tensor target) {
        return file.shape(name).equals(target.shape())
                && !(file.dtype(name).isInteger() && target.dtype().isFloating());
    }

    /**
     * Compares by the headers alone.
     *
     * @throws IOException if Mezzo cannot read a tensor that has a target
     */
    static Weights.Mismatch compare(Map<String, StoredTensor> stored, Map<String, Tensor> targets) throws IOException {
        List<String> missing = new ArrayList<>();
        List<Weights.Misshapen> misshapen = new ArrayList<>();
        for (var named : targets.entrySet()) {
            StoredTensor given = stored.get(named.getKey());
            if (given == null) {
                missing.add(named.getKey());
                continue;
            }
            TensorStream source = given.file.stream(given.name);
            source.requireReadable();
            Tensor target = named.getValue();
            if (!given.fits(target)) {
                misshapen.add(new Weights.Misshapen(
                        named.getKey(), source.dtype(), source.shape(), target.dtype(), target.shape()));
            }
        }
        List<String> extra = stored.keySet().stream()
                .filter(name -> !targets.containsKey(name))
                .toList();
        return new Weights.Mismatch(missing, extra, misshapen);
    }
}
