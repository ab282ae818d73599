package dev.mezzo.models.internal.hub;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.LongConsumer;

/** The three requests that huggingface_hub makes of a server: for a commit's files, for a file's hash, and for its bytes. */
final class HubClient {
    private static final int TIMEOUT_MILLIS = 30_000;
    private static final int MAX_REDIRECTS = 10;
    private static final int MAX_LISTING_BYTES = 8 << 20;
    private static final Set<Integer> REDIRECTS = Set.of(301, 302, 303, 307, 308);

    private final URI endpoint;
    private final Optional<String> token;

    /** The names are the server's, and unchecked. */
    record Commit(String hash, Set<String> files) {}

    HubClient(HubEnvironment environment) throws IOException {
        endpoint = environment.endpoint();
        token = environment.token();
    }

    Commit commit(String model, String revision) throws IOException {
        String query =
                "/api/models/%s/revision/%s".formatted(model, URLEncoder.encode(revision, StandardCharsets.UTF_8));
        HttpURLConnection response = request("GET", URI.create(endpoint + query), 0, "the revision " + revision);
        JsonNode listing;
        try (InputStream in = response.getInputStream()) {
            listing = new ObjectMapper().readValue(in.readNBytes(MAX_LISTING_BYTES), JsonNode.class);
        } catch (JsonProcessingException _) {
            throw notAHub("a list of files, in JSON of at most 8 MiB");
        }
        String hash = listing.path("sha").asText();
        if (!CachedRepository.isCommit(hash)) {
            throw notAHub("the hash of a commit");
        }
        return new Commit(hash, new TreeSet<>(listing.path("siblings").findValuesAsText("rfilename")));
    }

    /** Takes a name that {@link CachedRepository#isSafe} has passed, which needs no escapes. */
    RemoteFile describe(String model, String commit, String name) throws IOException {
        URI address = URI.create("%s/%s/resolve/%s/%s".formatted(endpoint, model, commit, name));
        HttpURLConnection response = request("HEAD", address, 0, name);
        String hash = header(response, "X-Linked-Etag", "ETag").replaceAll("^W/|\"", "");
        String size = header(response, "X-Linked-Size", "Content-Length");
        if (!hash.matches("[0-9a-f]{40}|[0-9a-f]{64}") || !size.matches("\\d{1,15}")) {
            throw notAHub("the hash and the size of " + name);
        }
        return new RemoteFile(name, address, Long.parseLong(size), hash);
    }

    /** Adds to a part of a file what the server sends of the rest, and tells how long it is as it grows. */
    void append(RemoteFile file, Path part, LongConsumer onLength) throws IOException {
        long had = Files.size(part);
        HttpURLConnection response = request("GET", file.address(), had, file.name());
        boolean resumes = response.getResponseCode() == HttpURLConnection.HTTP_PARTIAL;
        try (InputStream in = response.getInputStream();
                OutputStream out = Files.newOutputStream(
                        part, resumes ? StandardOpenOption.APPEND : StandardOpenOption.TRUNCATE_EXISTING)) {
            byte[] buffer = new byte[1 << 16];
            long length = resumes ? had : 0;
            // Whatever follows the stated size is never read, so a server cannot fill the disk.
            while (length < file.size()) {
                if (Thread.currentThread().isInterrupted()) {
                    throw new InterruptedIOException("the thread was interrupted");
                }
                int count = in.read(buffer, 0, (int) Math.min(buffer.length, file.size() - length));
                if (count < 0) {
                    throw new IOException("the connection closed");
                }
                out.write(buffer, 0, count);
                length += count;
                onLength.accept(length);
            }
        } finally {
            response.disconnect();
        }
    }

    /** Follows redirects itself, so that only the endpoint gets the token. */
    private HttpURLConnection request(String method, URI first, long offset, String subject) throws IOException {
        URI address = first;
        for (int hops = 0; hops <= MAX_REDIRECTS; hops++) {
            HttpURLConnection response = send(method, address, offset);
            int status = response.getResponseCode();
            boolean redirects = REDIRECTS.contains(status);
            // A large file is described by the redirect to its bytes.
            if (status / 100 == 2
                    || (redirects && method.equals("HEAD") && response.getHeaderField("X-Linked-Size") != null)) {
                return response;
            }
            String location = response.getHeaderField("Location");
            String code = String.valueOf(response.getHeaderField("X-Error-Code"));
            response.disconnect();
            if (!redirects || location == null) {
                throw new IOException("%s answered %d for %s; %s"
                        .formatted(address.getHost(), status, subject, advice(status, code)));
            }
            address = redirected(address, location);
        }
        throw notAHub("%s, after %d redirects".formatted(subject, MAX_REDIRECTS));
    }

    private HttpURLConnection send(String method, URI address, long offset) throws IOException {
        HttpURLConnection connection = (HttpURLConnection) address.toURL().openConnection();
        connection.setRequestMethod(method);
        connection.setInstanceFollowRedirects(false);
        connection.setUseCaches(false);
        connection.setConnectTimeout(TIMEOUT_MILLIS);
        connection.setReadTimeout(TIMEOUT_MILLIS);
        connection.setRequestProperty("User-Agent", "mezzo");
        connection.setRequestProperty("Accept-Encoding", "identity");
        if (offset > 0) {
            connection.setRequestProperty("Range", "bytes=" + offset + "-");
        }
        if (token.isPresent() && origin(address).equals(origin(endpoint))) {
            connection.setRequestProperty("Authorization", "Bearer " + token.get());
        }
        try {
            connection.getResponseCode();
        } catch (IOException e) {
            throw new IOException(
                    "cannot reach %s (%s); check the network, any proxy, and HF_ENDPOINT".formatted(origin(address), e),
                    e);
        }
        return connection;
    }

    static URI redirected(URI from, String location) throws IOException {
        String refusal = "%s redirects to %s, which is no address or a less secure one; check HF_ENDPOINT"
                .formatted(
                        from.getHost(),
                        Field.quote(location.replaceFirst("\\?.*", "").replaceAll("\\P{Graph}", "?")));
        try {
            URI to = from.resolve(location);
            if (!isWeb(to) || (isSecure(from) && !isSecure(to))) {
                throw new IOException(refusal);
            }
            return to;
        } catch (IllegalArgumentException _) {
            throw new IOException(refusal);
        }
    }

    private String advice(int status, String code) {
        String access = token.isPresent() ? "check that HF_TOKEN is valid and may read it" : "set HF_TOKEN";
        if (code.equals("GatedRepo")) {
            return "the model is gated, so accept its terms on its page, and " + access;
        } else if (code.equals("RevisionNotFound")) {
            return "pass a branch, a tag or a commit that the model has";
        }
        return status == 401 || status == 403 || status == 404
                ? "check the model's name, and if it is private, " + access
                : "try again later";
    }

    private IOException notAHub(String expected) {
        return new IOException("%s did not send %s; check HF_ENDPOINT and any proxy".formatted(endpoint, expected));
    }

    private static String header(HttpURLConnection response, String preferred, String other) {
        return Objects.requireNonNullElse(
                response.getHeaderField(preferred), String.valueOf(response.getHeaderField(other)));
    }

    static boolean isWeb(URI address) {
        return address.getHost() != null
                && address.getPort() <= 0xffff
                && (isSecure(address) || "http".equalsIgnoreCase(address.getScheme()));
    }

    private static boolean isSecure(URI address) {
        return "https".equalsIgnoreCase(address.getScheme());
    }

    private static String origin(URI address) {
        int port = address.getPort() >= 0 ? address.getPort() : isSecure(address) ? 443 : 80;
        return (address.getScheme() + "://" + address.getHost() + ":" + port).toLowerCase(Locale.ROOT);
    }
}
