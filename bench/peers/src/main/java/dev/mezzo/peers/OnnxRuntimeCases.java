package dev.mezzo.peers;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.IntStream;

/** MiniLM in ONNX Runtime, in f32 and with its dynamic int8. It gets its texts tokenised and padded, and pools nothing. */
final class OnnxRuntimeCases {
    private static final Map<String, String> MODELS =
            Map.of("f32", "/all-minilm-l6-v2.onnx", "int8", "/all-minilm-l6-v2-q.onnx");
    private static final Map<String, OrtSession> SESSIONS = new HashMap<>();

    private OnnxRuntimeCases() {}

    static Optional<Runnable> call(List<String> name, int threads) {
        if (!name.getFirst().equals("minilm") || !MODELS.containsKey(name.get(1))) {
            return Optional.empty();
        }
        OrtSession session =
                SESSIONS.computeIfAbsent(Objects.requireNonNull(MODELS.get(name.get(1))), file -> open(file, threads));
        List<int[]> batches = name.get(2).equals("1x15")
                ? List.of(new int[] {15})
                : IntStream.of(0, 5, 10, 15)
                        .mapToObj(more -> IntStream.range(0, 32)
                                .map(row -> 8 + row * 7 % (17 + more))
                                .toArray())
                        .toList();
        return Optional.of(() -> batches.forEach(lengths -> run(session, lengths)));
    }

    private static OrtSession open(String file, int threads) {
        OrtEnvironment environment = OrtEnvironment.getEnvironment();
        try (InputStream model = Objects.requireNonNull(OnnxRuntimeCases.class.getResourceAsStream(file));
                OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
            environment.setTelemetry(false);
            options.setIntraOpNumThreads(threads);
            return environment.createSession(model.readAllBytes(), options);
        } catch (IOException | OrtException e) {
            throw new IllegalStateException(e);
        }
    }

    private static void run(OrtSession session, int[] lengths) {
        long[][] present = new long[lengths.length][Arrays.stream(lengths).max().orElseThrow()];
        for (int row = 0; row < lengths.length; row++) {
            Arrays.fill(present[row], 0, lengths[row], 1);
        }
        try (OnnxTensor mask = OnnxTensor.createTensor(OrtEnvironment.getEnvironment(), present)) {
            session.run(Map.of("input_ids", mask, "attention_mask", mask, "token_type_ids", mask))
                    .close();
        } catch (OrtException e) {
            throw new IllegalStateException(e);
        }
    }
}
