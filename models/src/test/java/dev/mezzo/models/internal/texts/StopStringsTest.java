package dev.mezzo.models.internal.texts;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.CharRange;
import net.jqwik.api.constraints.Size;
import net.jqwik.api.constraints.StringLength;
import org.junit.jupiter.api.Test;

class StopStringsTest {
    @Property(seed = "1", tries = 300)
    void theTextEndsBeforeTheFirstStopStringHoweverItIsDivided(
            @ForAll @Size(max = 8) List<@CharRange(from = 'a', to = 'c') @StringLength(max = 4) String> pieces,
            @ForAll @Size(max = 3)
                    List<@CharRange(from = 'a', to = 'c') @StringLength(min = 1, max = 4) String> stops) {
        String whole = String.join("", pieces);
        Optional<String> first = stops.stream()
                .filter(whole::contains)
                .min(Comparator.<String>comparingInt(stop -> whole.indexOf(stop) + stop.length())
                        .thenComparingInt(whole::indexOf));
        StringBuilder passed = new StringBuilder();
        StopStrings filter = new StopStrings(stops, passed::append);
        pieces.forEach(filter::add);
        filter.finish();
        assertThat(passed)
                .hasToString(first.map(stop -> whole.substring(0, whole.indexOf(stop)))
                        .orElse(whole));
        assertThat(filter.found()).isEqualTo(first.isPresent());
    }

    @Test
    void onlyWhatMayStartAStopStringIsHeldBack() {
        List<String> passed = new ArrayList<>();
        StopStrings filter = new StopStrings(List.of("\nUser:"), passed::add);
        Stream.of("one\n", "Us", "e two", "\nUse", "r: three", "four").forEach(filter::add);
        assertThat(passed).containsExactly("one", "\nUse two");
    }
}
