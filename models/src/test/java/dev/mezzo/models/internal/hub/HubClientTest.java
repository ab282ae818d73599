package dev.mezzo.models.internal.hub;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import java.io.IOException;
import java.net.URI;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Only works out addresses, and opens none. */
class HubClientTest {
    private static final URI FROM = URI.create("https://hub.invalid/someone/tiny/resolve/main/config.json");

    @Test
    void aRelativeRedirectKeepsTheHostAndItsOwnQuery() throws IOException {
        assertThat(HubClient.redirected(FROM, "/cache/config.json?etag=%22a%22"))
                .hasToString("https://hub.invalid/cache/config.json?etag=%22a%22");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "http://hub.invalid/a?signature=private",
                "file:///a",
                "https://hub.invalid:99999/a",
                "no address"
            })
    void aRedirectAwayFromHttpsIsRefused(String location) {
        assertThatIOException()
                .isThrownBy(() -> HubClient.redirected(FROM, location))
                .withMessageNotContaining("private");
    }
}
