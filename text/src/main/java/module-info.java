import org.jspecify.annotations.NullMarked;

/** Tokenizers. */
@NullMarked
module dev.mezzo.text {
    requires com.fasterxml.jackson.databind;
    requires static org.jspecify;

    exports dev.mezzo.text;
    exports dev.mezzo.text.json to
            dev.mezzo.models;
}
