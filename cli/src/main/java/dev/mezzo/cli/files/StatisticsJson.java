package dev.mezzo.cli.files;

import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.cli.console.Display;
import dev.mezzo.io.TensorFile;
import dev.mezzo.io.TensorStatistics;
import java.io.IOException;
import java.util.Map;
import java.util.OptionalDouble;

/** What {@code inspect} prints for scripts. */
final class StatisticsJson {
    private StatisticsJson() {}

    /** A tensor that Mezzo cannot read has no statistics. */
    static String of(TensorFile file, Map<String, TensorStatistics> statistics) throws IOException {
        JsonMapper mapper =
                JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();
        ObjectNode root = mapper.createObjectNode().putPOJO("metadata", file.metadata());
        ArrayNode tensors = root.putArray("tensors");
        for (String name : file.names()) {
            ObjectNode tensor = tensors.addObject()
                    .put("name", name)
                    .put("dtype", Display.type(file, name))
                    .putPOJO("shape", file.shape(name).toArray());
            TensorStatistics own = statistics.get(name);
            if (own != null) {
                describe(own, tensor);
            }
            tensor.put("readable", own != null);
        }
        return mapper.writerWithDefaultPrettyPrinter().writeValueAsString(root);
    }

    private static void describe(TensorStatistics statistics, ObjectNode tensor) {
        ObjectNode casts = tensor.putPOJO("min", statistics.min().orElse(null))
                .putPOJO("max", statistics.max().orElse(null))
                .put("nan", statistics.nans())
                .put("infinite", statistics.infinities())
                .putObject("casts");
        statistics
                .casts()
                .forEach((dtype, cast) -> putError(
                        cast.relativeError(),
                        casts.putObject(Display.name(dtype))
                                .put("overflowed", cast.overflowed())
                                .put("flushed", cast.flushed())));
        if (!statistics.scaledErrors().isEmpty()) {
            ObjectNode formats = tensor.putObject("scaled");
            statistics.scaledErrors().forEach((format, error) -> putError(error, formats.putObject(format.name())));
        }
    }

    private static void putError(OptionalDouble error, ObjectNode format) {
        format.put("relative_error", error.isPresent() ? Double.valueOf(error.getAsDouble()) : null);
    }
}
