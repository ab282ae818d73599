package dev.mezzo.onednn.internal;

import static dev.mezzo.onednn.internal.Primitive.ENGINE;
import static dev.mezzo.onednn.internal.Primitive.NULL;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.matmul.Accelerator.Addend;
import dev.mezzo.kernels.internal.matmul.Accelerator.Form;
import dev.mezzo.kernels.internal.matmul.Accelerator.Product;
import dev.mezzo.onednn.internal.Primitive.Binding;
import dev.mezzo.onednn.internal.Primitive.Buffer;
import java.util.List;

/** Describes a matrix product to oneDNN. */
final class ProductSteps {
    private ProductSteps() {}

    static void add(Product product, Primitive.Builder builder) {
        long a = describe(product.a(), builder);
        long b = describe(product.b(), builder);
        long c = describe(product.c(), builder);
        long columns = product.c().columns();
        long bias =
                product.addend() == Addend.BIAS ? describe(new Form(DType.F32, 1, columns, columns, 1), builder) : NULL;
        long attributes = builder.attributes();
        if (product.addend() == Addend.RESULT) {
            long afterwards = builder.create("post_ops", "dnnl_post_ops_create");
            int resultType = Dnnl.dataType(product.c().dtype());
            Dnnl.call("dnnl_post_ops_append_sum", afterwards, /* scale */ 1f, /* zero point */ 0, resultType);
            Dnnl.call("dnnl_primitive_attr_set_post_ops", attributes, afterwards);
        }
        long plan = builder.plan("matmul", ENGINE, a, b, bias, c, attributes);
        if (plan != NULL) {
            builder.add(
                    plan,
                    new Binding(Dnnl.ARG_SOURCE, a, Buffer.A),
                    new Binding(Dnnl.ARG_WEIGHTS, b, Buffer.B),
                    new Binding(Dnnl.ARG_BIAS, bias, Buffer.BIAS),
                    new Binding(Dnnl.ARG_DESTINATION, c, Buffer.C));
        }
    }

    private static long describe(Form form, Primitive.Builder builder) {
        List<Long> sizes = List.of(form.rows(), form.columns());
        return form.isPanels()
                ? builder.describe(sizes, form.dtype(), form.dtype() == DType.I8 ? "BA16a64b4a" : "BA16a64b2a")
                : builder.create(
                        "memory_desc",
                        "dnnl_memory_desc_create_with_strides",
                        2,
                        builder.dimensions(sizes),
                        Dnnl.dataType(form.dtype()),
                        builder.dimensions(List.of(form.rowStride(), form.columnStride())));
    }
}
