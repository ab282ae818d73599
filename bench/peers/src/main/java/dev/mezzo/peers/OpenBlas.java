package dev.mezzo.peers;

import static org.bytedeco.openblas.global.openblas_nolapack.CblasNoTrans;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasRowMajor;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasTrans;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_sgemm;

import java.util.List;
import java.util.Optional;
import java.util.Random;
import org.bytedeco.javacpp.FloatPointer;

/** The f32 matmul cases, on native memory. */
final class OpenBlas {
    private OpenBlas() {}

    static Optional<Runnable> call(List<String> name) {
        return Product.of(name).map(p -> {
            FloatPointer a = values(p.m() * p.k());
            FloatPointer b = values(p.k() * p.n());
            FloatPointer c = values(p.m() * p.n());
            return () -> cblas_sgemm(
                    CblasRowMajor,
                    p.transposedA() ? CblasTrans : CblasNoTrans,
                    p.transposedB() ? CblasTrans : CblasNoTrans,
                    p.m(),
                    p.n(),
                    p.k(),
                    1,
                    a,
                    p.transposedA() ? p.m() : p.k(),
                    b,
                    p.transposedB() ? p.k() : p.n(),
                    0,
                    c,
                    p.n());
        });
    }

    private static FloatPointer values(int count) {
        Random random = new Random(count);
        float[] values = new float[count];
        for (int i = 0; i < count; i++) {
            values[i] = random.nextFloat(-1, 1);
        }
        return new FloatPointer(values);
    }
}
