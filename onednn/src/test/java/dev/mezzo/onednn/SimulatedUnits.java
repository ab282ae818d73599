package dev.mezzo.onednn;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.Casts;
import dev.mezzo.kernels.internal.matmul.Accelerator;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** Stands in for oneDNN on a CPU with bf16 units, so that Mezzo's side of half-precision products runs on any CPU. */
final class SimulatedUnits implements Accelerator {
    record Call(Product product, long a, long b, long c) {}

    final List<Call> calls = new CopyOnWriteArrayList<>();
    final List<Filtering> convolutions = new CopyOnWriteArrayList<>();

    @Override
    public String load() {
        return "a simulation";
    }

    @Override
    public boolean hasUnitsFor(DType dtype) {
        return dtype == DType.BF16 || dtype == DType.I8;
    }

    @Override
    public boolean supports(DType dtype) {
        return true;
    }

    @Override
    public boolean hasByteDotProducts() {
        return true;
    }

    /** Declines some products, as oneDNN may. */
    @Override
    public boolean multiply(Product product, long a, long b, long bias, long c, Workspace space) {
        requireValid(product);
        int inner = (int) product.a().columns();
        int columns = (int) product.c().columns();
        if (columns == 7) {
            return false;
        }
        calls.add(new Call(product, a, b, c));
        if (product.c().dtype() == DType.I32) {
            multiplyBytes(product, a, b, c);
            return true;
        }
        float[] left = values(product.a(), a);
        float[] right = values(product.b(), b);
        float[] before = values(product.c(), c);
        for (int row = 0; row < product.c().rows(); row++) {
            for (int column = 0; column < columns; column++) {
                float sum = switch (product.addend()) {
                    case NONE -> 0;
                    case BIAS -> Raw.ALL.get(JAVA_FLOAT, bias + 4L * column);
                    case RESULT -> before[row * columns + column];
                };
                for (int p = 0; p < inner; p++) {
                    sum += left[row * inner + p] * right[p * columns + column];
                }
                // AMX loads 32 terms at a time, and multiplies those past the end of a row by zero.
                for (int p = inner;
                        p % 32 != 0 && product.a().dtype() != DType.F32 && row * inner + p < left.length;
                        p++) {
                    sum += left[row * inner + p] * 0;
                }
                set(product.c().dtype(), address(product.c(), c, row, column), sum);
            }
        }
        return true;
    }

    /** Notes a convolution, and declines it. */
    @Override
    public boolean convolve(Filtering filtering, long a, long b, long bias, long c, Workspace space) {
        convolutions.add(filtering);
        return false;
    }

    private static void multiplyBytes(Product product, long a, long b, long c) {
        for (int row = 0; row < product.c().rows(); row++) {
            for (int column = 0; column < product.c().columns(); column++) {
                int sum = 0;
                for (int p = 0; p < product.a().columns(); p++) {
                    sum += Byte.toUnsignedInt(Raw.ALL.get(JAVA_BYTE, address(product.a(), a, row, p)))
                            * Raw.ALL.get(JAVA_BYTE, address(product.b(), b, p, column));
                }
                Raw.setInt(address(product.c(), c, row, column), 0, sum);
            }
        }
    }

    /** The conditions of oneDNN's documentation for its matmul primitive. */
    private static void requireValid(Product product) {
        boolean bytes = product.a().dtype() == DType.U8;
        assertThat(product.b().dtype()).isEqualTo(bytes ? DType.I8 : product.a().dtype());
        assertThat(product.c().dtype())
                .isIn(bytes ? List.of(DType.I32) : List.of(product.a().dtype(), DType.F32));
        assertThat(product.c().columnStride()).isOne();
        assertThat(product.b().rows()).isEqualTo(product.a().columns());
        assertThat(List.of(product.a(), product.b(), product.c()))
                .allMatch(form -> form.rows() > 1 && form.columns() > 1)
                .allMatch(form -> form.isPanels()
                        || (form.columnStride() == 1 && form.rowStride() >= form.columns())
                        || (form.rowStride() == 1 && form.columnStride() >= form.rows()));
    }

    private static long address(Form form, long base, long row, long column) {
        if (form.isPanels()) {
            int width = form.dtype().byteSize(), inWord = 4 / width;
            return base
                    + column / 64 * 64 * form.rows() * width
                    + row / inWord * 256
                    + column % 64 * 4
                    + row % inWord * width;
        }
        return base
                + (row * form.rowStride() + column * form.columnStride())
                        * form.dtype().byteSize();
    }

    private static float[] values(Form form, long base) {
        float[] values = new float[(int) (form.rows() * form.columns())];
        for (int i = 0; i < values.length; i++) {
            long address = address(form, base, i / form.columns(), i % form.columns());
            values[i] = form.dtype() == DType.F32
                    ? Raw.ALL.get(JAVA_FLOAT, address)
                    : Casts.decode(Short.toUnsignedInt(Raw.ALL.get(JAVA_SHORT, address)), form.dtype());
        }
        return values;
    }

    private static void set(DType dtype, long address, float value) {
        if (dtype == DType.F32) {
            Raw.ALL.set(JAVA_FLOAT, address, value);
        } else {
            Raw.ALL.set(JAVA_SHORT, address, (short) Casts.encode(value, dtype));
        }
    }
}
