package dev.mezzo.tensor.internal.dispatch;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.OperationInfo;

/** Counts the multiply-adds of the built-in products from their shapes. Any other operation has those of the products that it calls. */
final class MultiplyAdds {
    private MultiplyAdds() {}

    static long forward(OperationInfo operation, Tensor[] arguments, Tensor result) {
        return switch (operation.key()) {
            case "matmul", "linear" -> result.numel() * arguments[0].size(-1);
            case "conv1d", "conv2d" -> result.numel() * perFilter(arguments[1]);
            case "convTranspose1d", "convTranspose2d" -> arguments[0].numel() * perFilter(arguments[1]);
            case "attention" -> (result.numel() + arguments[0].numel()) * arguments[1].size(-2);
            default -> 0;
        };
    }

    private static long perFilter(Tensor weight) {
        return weight.numel() / Math.max(weight.size(0), 1);
    }

    /** The gradient of each of a product's two sides costs as much as the product. That of a bias costs nothing. */
    static long backward(OperationInfo operation, Tensor[] arguments, boolean[] needed, long forward) {
        int factors = 0;
        for (int i = 0; i < arguments.length; i++) {
            boolean bias = i > 0 && arguments[i].rank() == 1 && !operation.key().equals("matmul");
            factors += needed[i] && !bias ? 1 : 0;
        }
        return Math.min(factors, 2) * forward;
    }
}
