package dev.mezzo.tensor.support;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.Arrangement;
import java.util.Arrays;

/** A tensor as a fixture gives it. The dtype "T" stands for the floating dtype under test. */
public final class Values {
    final String dtype;
    public final long[] shape;
    public final double[] elements;

    /** Reads "DTYPE [SIZES] VALUES...". */
    Values(String text) {
        String[] words = text.split(" ", -1);
        dtype = words[0];
        shape = Call.items(words[1]).mapToLong(Long::parseLong).toArray();
        elements = Arrays.stream(words).skip(2).mapToDouble(Double::parseDouble).toArray();
    }

    boolean isGeneric() {
        return dtype.equals("T");
    }

    public DType dtype(DType generic) {
        return isGeneric() ? generic : DType.valueOf(dtype);
    }

    public Tensor tensor(DType generic, Arrangement arrangement) {
        return arrangement.of(Tensor.of(elements).reshape(shape).to(dtype(generic)));
    }

    @Override
    public String toString() {
        return dtype + Arrays.toString(shape);
    }
}
