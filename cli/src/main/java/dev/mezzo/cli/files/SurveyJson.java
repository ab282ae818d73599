package dev.mezzo.cli.files;

import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.cli.console.Display;
import dev.mezzo.cli.files.Survey.Damage;
import dev.mezzo.cli.files.Survey.Range;
import dev.mezzo.io.TensorFile;
import dev.mezzo.tensor.ScaledFormat;
import java.io.IOException;
import java.util.Map;

/** What {@code inspect} prints for scripts. */
final class SurveyJson {
    private SurveyJson() {}

    /** A tensor that Mezzo cannot read has no survey. */
    static String of(TensorFile file, Map<String, Survey> surveys) throws IOException {
        JsonMapper mapper =
                JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();
        ObjectNode root = mapper.createObjectNode().putPOJO("metadata", file.metadata());
        ArrayNode tensors = root.putArray("tensors");
        for (String name : file.names()) {
            ObjectNode tensor = tensors.addObject()
                    .put("name", name)
                    .put("dtype", Display.type(file, name))
                    .putPOJO("shape", file.shape(name).toArray());
            Survey survey = surveys.get(name);
            if (survey != null) {
                describe(survey, tensor);
            }
            tensor.put("readable", survey != null);
        }
        return mapper.writerWithDefaultPrettyPrinter().writeValueAsString(root);
    }

    private static void describe(Survey survey, ObjectNode tensor) {
        ObjectNode casts = tensor.putPOJO("min", survey.range().map(Range::min).orElse(null))
                .putPOJO("max", survey.range().map(Range::max).orElse(null))
                .put("nan", survey.nans)
                .put("infinite", survey.infinities)
                .putObject("casts");
        for (Damage damage : survey.damages) {
            ObjectNode cast = casts.putObject(Display.name(damage.format))
                    .put("overflowed", damage.overflowed)
                    .put("flushed", damage.flushed)
                    .putNull("relative_error");
            damage.relativeError().ifPresent(error -> cast.put("relative_error", error));
        }
        ScaledErrors errors = survey.scaled;
        if (errors != null) {
            ObjectNode formats = tensor.putObject("scaled");
            for (ScaledFormat format : ScaledErrors.FORMATS) {
                ObjectNode own = formats.putObject(format.name()).putNull("relative_error");
                errors.of(format).ifPresent(error -> own.put("relative_error", error));
            }
        }
    }
}
