import org.jspecify.annotations.NullMarked;

/** Tensor generators, assertions and memory scopes for tests on JUnit 5 and jqwik. */
@NullMarked
module dev.mezzo.testing {
    requires transitive dev.mezzo.amp;
    requires transitive net.jqwik.api;
    requires transitive org.junit.jupiter.api;
    requires static org.jspecify;

    exports dev.mezzo.testing;

    // JUnit and jqwik make their extensions by reflection.
    opens dev.mezzo.testing;
}
