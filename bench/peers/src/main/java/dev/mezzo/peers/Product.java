package dev.mezzo.peers;

import java.util.List;
import java.util.Optional;

/** The shape of an f32 matmul case, and which of its operands are stored transposed. */
record Product(int m, int k, int n, boolean transposedA, boolean transposedB) {
    static Optional<Product> of(List<String> name) {
        if (!name.get(0).equals("matmul") || !name.get(1).equals("f32")) {
            return Optional.empty();
        }
        String shape = name.get(2);
        String[] parts = (shape.contains("x") ? shape : "%1$sx%1$sx%1$s-nn".formatted(shape)).split("[x-]", -1);
        return Optional.of(new Product(
                Integer.parseInt(parts[0]),
                Integer.parseInt(parts[1]),
                Integer.parseInt(parts[2]),
                parts[3].startsWith("t"),
                parts[3].endsWith("t")));
    }
}
