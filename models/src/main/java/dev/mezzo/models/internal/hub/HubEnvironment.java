package dev.mezzo.models.internal.hub;

import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The environment's variables, read as huggingface_hub reads them. It is no record, so that it cannot print the token. */
public final class HubEnvironment {
    private static final Pattern VARIABLE = Pattern.compile("\\$(?:(\\w+)|\\{([^}]*)})");

    private final Map<String, String> variables;

    public HubEnvironment(Map<String, String> variables) {
        this.variables = variables;
    }

    private Optional<String> variable(String name) {
        return Optional.ofNullable(variables.get(name)).filter(value -> !value.isBlank());
    }

    /** Expands ~ and $NAME in the path. */
    public Path cache() {
        String home = variable("HOME").orElseGet(() -> System.getProperty("user.home"));
        String cache = variable("HF_HUB_CACHE")
                .or(() -> variable("HUGGINGFACE_HUB_CACHE"))
                .or(() -> variable("HF_HOME").map(root -> root + "/hub"))
                .orElseGet(() -> variable("XDG_CACHE_HOME").orElse("~/.cache") + "/huggingface/hub");
        String expanded = VARIABLE.matcher(cache.replaceFirst("^~(?=/|$)", Matcher.quoteReplacement(home)))
                .replaceAll(match -> Matcher.quoteReplacement(
                        variables.getOrDefault(match.group(match.group(1) != null ? 1 : 2), match.group())));
        return Path.of(expanded);
    }

    boolean isOffline() {
        return variable("HF_HUB_OFFLINE")
                .or(() -> variable("TRANSFORMERS_OFFLINE"))
                .filter(value -> value.strip().matches("(?i)1|on|yes|true"))
                .isPresent();
    }

    /** Has no slash at its end. The refusal does not quote it, since it may hold a password. */
    URI endpoint() throws IOException {
        String refusal = "HF_ENDPOINT is not the address of a server; set it to one such as https://hub.example.com,"
                + " without a user's name or a query";
        try {
            URI endpoint = new URI(variable("HF_ENDPOINT")
                    .orElse("https://huggingface.co")
                    .strip()
                    .replaceFirst("/+$", ""));
            if (!HubClient.isWeb(endpoint)
                    || endpoint.getRawUserInfo() != null
                    || endpoint.getRawQuery() != null
                    || endpoint.getRawFragment() != null) {
                throw new IOException(refusal);
            }
            return endpoint;
        } catch (URISyntaxException _) {
            throw new IOException(refusal);
        }
    }

    Optional<String> token() throws IOException {
        Optional<String> token = variable("HF_TOKEN")
                .or(() -> variable("HUGGING_FACE_HUB_TOKEN"))
                .map(String::strip);
        if (token.filter(text -> !text.matches("\\p{Graph}+")).isPresent()) {
            throw new IOException("HF_TOKEN has a space or a character that is not ASCII; set it to the token alone");
        }
        return token;
    }
}
