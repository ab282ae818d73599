package dev.mezzo.models.internal.hub;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** Serves models on loopback as Hugging Face does: small files after a relative redirect, and weights from a second server. */
public final class HubServer implements AutoCloseable {
    public final Map<String, Map<String, byte[]>> models = new ConcurrentHashMap<>();
    public final List<Request> requests = new CopyOnWriteArrayList<>();
    public volatile String commit = "c".repeat(40);
    public volatile UnaryOperator<String> statedHash = UnaryOperator.identity();
    public volatile UnaryOperator<byte[]> sentWeights = UnaryOperator.identity();
    public volatile boolean honoursRanges = true;
    public volatile boolean gated;

    private final HttpServer hub = start();
    private final HttpServer storage = start();

    public record Request(boolean toStorage, String method, String path, String authorization, String range) {}

    public HubServer() throws IOException {}

    private HttpServer start() throws IOException {
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", exchange -> {
            try (exchange) {
                answer(exchange, server.equals(storage));
            }
        });
        server.start();
        return server;
    }

    public String endpoint() {
        return address(hub);
    }

    private static String address(HttpServer server) {
        String host = server.getAddress().getAddress().getHostAddress();
        return "http://%s:%d"
                .formatted(
                        host.contains(":") ? "[" + host + "]" : host,
                        server.getAddress().getPort());
    }

    /** Adds a model with a fixture's files, and returns them to be changed. */
    public Map<String, byte[]> add(String model, Path folder) throws IOException {
        Map<String, byte[]> files = new ConcurrentHashMap<>();
        try (Stream<Path> all = Files.walk(folder)) {
            for (Path file : all.filter(Files::isRegularFile).toList()) {
                files.put(folder.relativize(file).toString().replace('\\', '/'), Files.readAllBytes(file));
            }
        }
        models.put(model, files);
        return files;
    }

    private void answer(HttpExchange exchange, boolean isStorage) throws IOException {
        String path = exchange.getRequestURI().getPath();
        String range = exchange.getRequestHeaders().getFirst("Range");
        boolean head = exchange.getRequestMethod().equals("HEAD");
        requests.add(new Request(
                isStorage,
                exchange.getRequestMethod(),
                path,
                exchange.getRequestHeaders().getFirst("Authorization"),
                range));
        String[] parts = path.replaceFirst("^/(api/models/|moved/)?", "").split("/", 5);
        Map<String, byte[]> files = models.get(parts[0] + "/" + parts[1]);
        var headers = exchange.getResponseHeaders();
        if (files == null || (gated && parts.length == 5)) {
            headers.add("X-Error-Code", files == null ? "RepoNotFound" : "GatedRepo");
            exchange.sendResponseHeaders(401, -1);
            return;
        }
        if (path.startsWith("/api/")) {
            var siblings = files.keySet().stream()
                    .map(name -> Map.of("rfilename", name))
                    .toList();
            byte[] listing = new ObjectMapper().writeValueAsBytes(Map.of("sha", commit, "siblings", siblings));
            exchange.sendResponseHeaders(200, listing.length);
            exchange.getResponseBody().write(listing);
            return;
        }
        byte[] bytes = files.get(parts[4]);
        boolean large = path.matches(".*\\.(safetensors|bin)");
        headers.add("X-Repo-Commit", commit);
        if (!path.startsWith("/moved/")) {
            if (large) {
                headers.add("X-Linked-Etag", '"' + statedHash.apply(hash("SHA-256", "", bytes)) + '"');
                headers.add("X-Linked-Size", String.valueOf(bytes.length));
            }
            headers.add("Location", (large ? address(storage) : "") + "/moved" + path);
            exchange.sendResponseHeaders(large ? 302 : 307, -1);
            return;
        }
        headers.add("ETag", "W/\"" + hash("SHA-1", "blob " + bytes.length + "\0", bytes) + '"');
        if (head) {
            headers.add("Content-Length", String.valueOf(bytes.length));
            exchange.sendResponseHeaders(200, -1);
            return;
        }
        int from = range != null && honoursRanges ? Integer.parseInt(range.replaceAll("\\D", "")) : 0;
        byte[] rest = Arrays.copyOfRange(bytes, from, bytes.length);
        exchange.sendResponseHeaders(from > 0 ? 206 : 200, 0);
        exchange.getResponseBody().write(large ? sentWeights.apply(rest) : rest);
    }

    public static String hash(String algorithm, String prefix, byte[] bytes) {
        try {
            MessageDigest digest = MessageDigest.getInstance(algorithm);
            digest.update(prefix.getBytes(StandardCharsets.UTF_8));
            return HexFormat.of().formatHex(digest.digest(bytes));
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    @Override
    public void close() {
        hub.stop(0);
        storage.stop(0);
    }
}
