package dev.mezzo.models.internal.transformer;

import dev.mezzo.tensor.Tensor;
import java.util.function.UnaryOperator;

/**
 * What the blocks of one kind share in one forward pass.
 *
 * @param visible which keys each query sees
 * @param turn gives queries or keys their positions, in a model with rotary embedding
 */
record Pass(Visibility visible, Packing packing, UnaryOperator<Tensor> turn) {}
