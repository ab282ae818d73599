import org.jspecify.annotations.NullMarked;

/** Automatic mixed precision: autocast scopes, policies and loss scaling. */
@NullMarked
module dev.mezzo.amp {
    requires transitive dev.mezzo.nn;
    requires static org.jspecify;

    exports dev.mezzo.amp;
    exports dev.mezzo.amp.search;
}
