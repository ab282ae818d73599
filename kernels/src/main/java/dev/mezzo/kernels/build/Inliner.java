package dev.mezzo.kernels.build;

import java.io.IOException;
import java.lang.classfile.Attributes;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassModel;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeElement;
import java.lang.classfile.CodeModel;
import java.lang.classfile.Instruction;
import java.lang.classfile.MethodModel;
import java.lang.classfile.MethodTransform;
import java.lang.classfile.TypeKind;
import java.lang.classfile.instruction.BranchInstruction;
import java.lang.classfile.instruction.InvokeInstruction;
import java.lang.classfile.instruction.LoadInstruction;
import java.lang.classfile.instruction.ReturnInstruction;
import java.lang.classfile.instruction.StoreInstruction;
import java.lang.constant.ClassDesc;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A build step that makes C2 compile every vector loop alone and whole, which otherwise takes JVM flags or the JDK's
 * private annotations. It copies {@code @Inline} helpers into their callers, and pads the loops so that C2 copies them
 * nowhere. The results are the same without it, only slower. It is not part of the jar.
 */
public final class Inliner {
    /** C2 inlines no method of more bytecode than this ({@code FreqInlineSize}). */
    private static final int INLINING_LIMIT = 325;

    private final Map<String, MethodModel> helpers = new HashMap<>();

    private Inliner() {}

    /** Rewrites the class files in the folder that the one argument names. */
    public static void main(String[] arguments) throws IOException {
        Map<Path, ClassModel> classes = new HashMap<>();
        try (Stream<Path> files = Files.list(Path.of(arguments[0]))) {
            for (Path file :
                    files.filter(path -> path.toString().endsWith(".class")).toList()) {
                classes.put(file, ClassFile.of().parse(file));
            }
        }
        Inliner inliner = new Inliner();
        classes.values().forEach(inliner::collectHelpers);
        for (Map.Entry<Path, ClassModel> entry : classes.entrySet()) {
            if (entry.getValue().methods().stream().anyMatch(inliner::needsRewriting)) {
                Files.write(entry.getKey(), inliner.rewrite(entry.getValue()));
            }
        }
    }

    private void collectHelpers(ClassModel model) {
        for (MethodModel method : model.methods()) {
            if (method.findAttribute(Attributes.runtimeInvisibleAnnotations()).stream()
                    .flatMap(attribute -> attribute.annotations().stream())
                    .anyMatch(
                            annotation -> annotation.classSymbol().displayName().equals("Inline"))) {
                helpers.put(model.thisClass().asInternalName() + method.methodName() + method.methodType(), method);
            }
        }
    }

    private @Nullable MethodModel helperCalledBy(CodeElement element) {
        return element instanceof InvokeInstruction call
                ? helpers.get(call.owner().asInternalName() + call.name() + call.type())
                : null;
    }

    private static Stream<CodeElement> elements(MethodModel method) {
        return method.code().stream().flatMap(CodeModel::elementStream);
    }

    private boolean usesVectors(MethodModel method) {
        return elements(method).anyMatch(element -> switch (helperCalledBy(element)) {
            case MethodModel helper -> usesVectors(helper);
            case null ->
                element instanceof InvokeInstruction call
                        && call.owner().asInternalName().endsWith("Vector");
        });
    }

    private int padding(MethodModel method) {
        int size = method.findAttribute(Attributes.code())
                .map(code -> code.codeLength())
                .orElse(0);
        return usesVectors(method) && !helpers.containsValue(method) ? INLINING_LIMIT + 1 - size : 0;
    }

    private boolean needsRewriting(MethodModel method) {
        return padding(method) > 0 || elements(method).anyMatch(element -> helperCalledBy(element) != null);
    }

    private byte[] rewrite(ClassModel model) {
        MethodTransform rewriting = (method, part) -> {
            if (part instanceof CodeModel code) {
                method.withCode(out -> rewrite(out, code));
            } else {
                method.with(part);
            }
        };
        return ClassFile.of()
                .transformClass(model, ClassTransform.transformingMethods(this::needsRewriting, rewriting));
    }

    private void rewrite(CodeBuilder out, CodeModel code) {
        MethodModel method = code.parent().orElseThrow();
        for (int i = padding(method); i > 0; i--) {
            out.nop();
        }
        code.forEach(element -> emit(out, element, locals(method)));
    }

    private static int locals(MethodModel method) {
        return method.findAttribute(Attributes.code()).orElseThrow().maxLocals();
    }

    private void emit(CodeBuilder out, CodeElement element, int firstFreeSlot) {
        MethodModel helper = helperCalledBy(element);
        if (helper == null) {
            out.with(element);
        } else {
            expand(out, helper, firstFreeSlot);
        }
    }

    /** Moves the arguments from the stack to fresh locals, and repeats the helper's instructions on those. */
    private void expand(CodeBuilder out, MethodModel helper, int base) {
        List<ClassDesc> parameters = helper.methodTypeSymbol().parameterList();
        int slot = parameters.stream()
                .mapToInt(type -> TypeKind.from(type).slotSize())
                .sum();
        for (ClassDesc type : parameters.reversed()) {
            slot -= TypeKind.from(type).slotSize();
            out.storeLocal(TypeKind.from(type), base + slot);
        }
        elements(helper).forEach(element -> {
            switch (element) {
                case LoadInstruction load -> out.loadLocal(load.typeKind(), base + load.slot());
                case StoreInstruction store -> out.storeLocal(store.typeKind(), base + store.slot());
                case BranchInstruction _ ->
                    throw new IllegalStateException(
                            "@Inline %s has a branch; move it to the caller".formatted(helper.methodName()));
                case ReturnInstruction _ -> {}
                case Instruction other -> emit(out, other, base + locals(helper));
                default -> {}
            }
        });
    }
}
