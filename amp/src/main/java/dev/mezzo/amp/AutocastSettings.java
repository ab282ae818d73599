package dev.mezzo.amp;

import dev.mezzo.core.DType;
import java.util.Objects;

record AutocastSettings(DType dtype, Policy policy) implements Autocast.Settings {
    AutocastSettings {
        requirePrecision(dtype);
        Objects.requireNonNull(policy, "Autocast: the policy is null");
    }

    static DType requirePrecision(DType dtype) {
        if (dtype != DType.F16 && dtype != DType.BF16 && dtype != DType.I8 && dtype != DType.F32) {
            throw new IllegalArgumentException(
                    "Autocast: cannot autocast to %s; use F16, BF16 or I8, or F32 to switch it off".formatted(dtype));
        }
        return dtype;
    }

    @Override
    public Autocast open() {
        return new Autocast(this);
    }
}
