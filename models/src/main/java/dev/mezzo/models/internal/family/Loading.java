package dev.mezzo.models.internal.family;

import dev.mezzo.amp.Autocast;
import dev.mezzo.io.CheckedCast;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.folder.StoredWeights;
import dev.mezzo.models.internal.folder.WeightPlan;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.spi.Compiling;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.nio.file.Path;

/** A model on its way from a folder into memory. If that fails, what was read is freed. */
public record Loading(ModelFolder folder, Family family, WeightPlan plan, Assembly root) {
    /** Makes a model, of which the transformer is the first part. */
    public interface Builder<M> {
        M build(Loading loading) throws IOException;
    }

    public static <M> M run(Path path, WeightPlan asked, Builder<M> builder) throws IOException {
        Compiling.startInBackground();
        ModelFolder folder = new ModelFolder(path);
        Family family = Family.of(folder.config());
        WeightPlan plan = asked.forModel(folder.config());
        try (StoredWeights weights = new StoredWeights(path, folder.config(), family.prefix(), plan);
                var _ = MemoryScope.open();
                var _ = Autocast.off()) {
            Assembly root = new Assembly(weights);
            try {
                return builder.build(new Loading(folder, family, plan, root));
            } catch (IOException | RuntimeException e) {
                root.top().values().forEach(Layer::free);
                if (e instanceof CheckedCast.LossException) {
                    throw new IOException(
                            "%s: %s; use a wider dtype, such as bf16 or f32".formatted(path, e.getMessage()), e);
                }
                throw e;
            }
        }
    }

    /** Builds the transformer of a model without a head, whose names have no prefix. */
    public Transformer bareBody() throws IOException {
        Transformer body = family.body(root);
        family.extras(root);
        return body;
    }

    public Transformer bodyUnderHead() throws IOException {
        return family.body(root.at(family.prefix()));
    }

    /** Refuses a folder of the wrong kind by the field that tells its kind. */
    public IOException wrongKind(String reason) throws IOException {
        Field type = folder.config().get("model_type");
        return type.refusal(Field.quote(type.text()) + " " + reason);
    }
}
