package dev.mezzo.text.internal.pipeline;

import dev.mezzo.text.internal.config.TokenizerConfig;
import dev.mezzo.text.internal.pipeline.Template.Slot;
import dev.mezzo.text.internal.pipeline.Template.Special;
import dev.mezzo.text.internal.pipeline.Template.Text;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** A tokenizer's templates for one text and for two. */
public record PostProcessor(Template single, Template pair, OffsetTrimming trimming) {
    private static final int MAX_TYPE_ID = 255;
    private static final int MAX_SLOTS = 64;
    private static final Text FIRST = new Text(0, 0);
    private static final Text SECOND = new Text(1, 1);

    /** The slots for one text and for a pair. */
    private record Slots(List<Slot> single, List<Slot> pair) {}

    static PostProcessor read(TokenizerConfig config, Field field, AddedVocabulary tokens) throws IOException {
        List<String> ofClass = config.templates();
        Slots slots = ofClass.isEmpty()
                ? read(field, tokens.idLimit() - 1)
                : new Slots(parse(ofClass.getFirst(), config, tokens), parse(ofClass.getLast(), config, tokens));
        return new PostProcessor(
                new Template(slots.single(), config.truncatesLeft(), config.givesTypeIds()),
                new Template(slots.pair(), config.truncatesLeft(), config.givesTypeIds()),
                config.classSetsOffsets()
                        ? OffsetTrimming.of(config.classTrimsOffsets(), config.classAddsPrefixSpace())
                        : trimming(field));
    }

    private static OffsetTrimming trimming(Field field) throws IOException {
        for (Field step : field.steps("processors")) {
            if ((step.type().equals("ByteLevel") || step.type().equals("RobertaProcessing"))
                    && step.get("trim_offsets").flagOr(true)) {
                return OffsetTrimming.of(true, step.get("add_prefix_space").flagOr(true));
            }
        }
        return OffsetTrimming.NONE;
    }

    private static List<Slot> parse(String template, TokenizerConfig config, AddedVocabulary tokens)
            throws IOException {
        List<Slot> slots = new ArrayList<>();
        for (String word : template.split(" ", -1)) {
            int typeId = word.endsWith(":1") ? 1 : 0;
            slots.add(
                    switch (word.replace(":1", "")) {
                        case "A" -> new Text(0, typeId);
                        case "B" -> new Text(1, typeId);
                        case String role -> new Special(tokens.id(config.requireSpecialToken(role)), typeId);
                    });
        }
        return slots;
    }

    private static Slots read(Field field, int maxId) throws IOException {
        Slots found = null;
        for (Field step : field.steps("processors")) {
            // This one changes only offsets.
            if (step.type().equals("ByteLevel")) {
                continue;
            }
            if (found != null) {
                throw step.refusal("a second step that adds special tokens is not supported");
            }
            found = step(step, maxId);
        }
        return found == null ? new Slots(List.of(FIRST), List.of(FIRST, SECOND)) : found;
    }

    private static Slots step(Field step, int maxId) throws IOException {
        return switch (step.type()) {
            case "BertProcessing" -> {
                Special cls = special(step.get("cls"), maxId);
                Special sep = special(step.get("sep"), maxId);
                yield new Slots(List.of(cls, FIRST, sep), List.of(cls, FIRST, sep, SECOND, new Special(sep.id(), 1)));
            }
            case "RobertaProcessing" -> {
                Special cls = special(step.get("cls"), maxId);
                Special sep = special(step.get("sep"), maxId);
                yield new Slots(List.of(cls, FIRST, sep), List.of(cls, FIRST, sep, sep, new Text(1, 0), sep));
            }
            case "TemplateProcessing" ->
                new Slots(
                        slots(step.get("single"), List.of("A"), step.get("special_tokens"), maxId),
                        slots(step.get("pair"), List.of("A", "B"), step.get("special_tokens"), maxId));
            default -> throw step.unsupported("BertProcessing, ByteLevel, RobertaProcessing and TemplateProcessing");
        };
    }

    private static Special special(Field tokenAndId, int maxId) throws IOException {
        return new Special(tokenAndId.list(2, 2).get(1).integer(maxId), 0);
    }

    private static List<Slot> slots(Field template, List<String> texts, Field specials, int maxId) throws IOException {
        List<Slot> slots = new ArrayList<>();
        List<String> placed = new ArrayList<>();
        for (Field piece : template.list(1, MAX_SLOTS)) {
            boolean isText = piece.get("Sequence").isPresent();
            Field slot = piece.get(isText ? "Sequence" : "SpecialToken").object();
            String name = slot.get("id").text();
            int typeId = slot.get("type_id").integer(MAX_TYPE_ID);
            if (isText) {
                placed.add(name);
                slots.add(new Text(texts.indexOf(name), typeId));
            } else {
                for (Field id : specials.get(name).object().get("ids").list(0, MAX_SLOTS)) {
                    slots.add(new Special(id.integer(maxId), typeId));
                }
            }
        }
        if (!placed.stream().sorted().toList().equals(texts)) {
            throw template.refusal("must have each Sequence of %s once, and no other".formatted(texts));
        }
        return slots;
    }
}
