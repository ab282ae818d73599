package dev.mezzo.amp.search;

import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/** Something that can be lowered. At level 0 it is as the model has it, and each level above saves more. */
sealed interface PrecisionChoice {
    String layer();

    int lowest();

    /** Returns the multiply-adds or the bytes that a level saves. */
    double saving(int level);

    /** An operation that autocast lowers. */
    record Product(OperationSite site, double multiplyAdds) implements PrecisionChoice {
        @Override
        public String layer() {
            return site.layer();
        }

        @Override
        public int lowest() {
            return 1;
        }

        @Override
        public double saving(int level) {
            return level * multiplyAdds;
        }
    }

    /** A weight, with those of its narrow forms that are smaller than it, from the largest to the smallest. */
    record Weight(WeightCandidate wide, List<ScaledTensor> forms) implements PrecisionChoice {
        static Weight of(WeightCandidate wide, List<ScaledTensor> forms) {
            return new Weight(
                    wide,
                    forms.stream()
                            .filter(form -> form.byteSize() < CostSurvey.bytes(wide.tensor()))
                            .sorted(Comparator.comparingLong(form -> -form.byteSize()))
                            .toList());
        }

        @Override
        public String layer() {
            return wide.path();
        }

        @Override
        public int lowest() {
            return forms.size();
        }

        @Override
        public double saving(int level) {
            return level == 0
                    ? 0
                    : (double) (CostSurvey.bytes(wide.tensor())
                            - forms.get(level - 1).byteSize());
        }

        Optional<ScaledFormat> format(int level) {
            return level == 0
                    ? Optional.empty()
                    : Optional.of(forms.get(level - 1).format());
        }
    }
}
