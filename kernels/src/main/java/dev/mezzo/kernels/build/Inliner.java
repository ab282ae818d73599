package dev.mezzo.kernels.build;

import static java.lang.classfile.ClassFile.ACC_PRIVATE;
import static java.lang.classfile.ClassFile.ACC_STATIC;
import static java.lang.classfile.ClassFile.ACC_SYNTHETIC;

import java.io.IOException;
import java.lang.classfile.Attributes;
import java.lang.classfile.ClassBuilder;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassModel;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeModel;
import java.lang.classfile.Label;
import java.lang.classfile.MethodModel;
import java.lang.classfile.TypeKind;
import java.lang.classfile.instruction.InvokeInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.reflect.AccessFlag;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * A build step that makes C2 compile every vector loop alone and whole, which otherwise takes JVM flags or the JDK's
 * private annotations. It copies {@code @Inline} helpers into their callers, makes the copies of {@code @PerConstant}
 * loops, and pads the loops so that C2 copies them nowhere. The results are the same without it, only slower. It is not
 * part of the jar.
 */
public final class Inliner {
    /** C2 inlines no method of more bytecode than this ({@code FreqInlineSize}). */
    private static final int INLINING_LIMIT = 325;

    /** The JVM compiles no method of more ({@code HugeMethodLimit}). */
    private static final int COMPILING_LIMIT = 8000;

    private final Collection<ClassModel> classes;
    private final Helpers helpers;

    private Inliner(Collection<ClassModel> classes) {
        this.classes = classes;
        this.helpers = new Helpers(classes);
    }

    /** Rewrites the class files under the folder that the one argument names. A second run changes nothing. */
    public static void main(String[] arguments) throws IOException {
        Map<Path, ClassModel> classes = new HashMap<>();
        try (Stream<Path> files = Files.walk(Path.of(arguments[0]))) {
            for (Path file :
                    files.filter(path -> path.toString().endsWith(".class")).toList()) {
                classes.put(file, ClassFile.of().parse(file));
            }
        }
        Inliner inliner = new Inliner(classes.values());
        for (Map.Entry<Path, ClassModel> entry : classes.entrySet()) {
            if (entry.getValue().methods().stream().anyMatch(inliner::needsRewriting)) {
                Files.write(entry.getKey(), requireCompilable(inliner.rewrite(entry.getValue())));
            }
        }
    }

    private static byte[] requireCompilable(byte[] rewritten) {
        for (MethodModel method : ClassFile.of().parse(rewritten).methods()) {
            if (size(method) > COMPILING_LIMIT && !Helpers.isMarked(method, "Inline")) {
                throw new IllegalStateException("%s has grown to %d bytes, so the JVM would never compile it; split it"
                        .formatted(method.methodName(), size(method)));
            }
        }
        return rewritten;
    }

    private static int size(MethodModel method) {
        return method.findAttribute(Attributes.code())
                .map(code -> code.codeLength())
                .orElse(0);
    }

    private boolean usesVectors(MethodModel method) {
        return Helpers.elements(method).anyMatch(element -> switch (helpers.calledBy(element)) {
            case MethodModel helper -> usesVectors(helper);
            case null ->
                element instanceof InvokeInstruction call
                        && call.owner().asInternalName().endsWith("Vector");
        });
    }

    private int padding(MethodModel method) {

        return usesVectors(method) && !Helpers.isMarked(method, "Inline") ? INLINING_LIMIT + 1 - size(method) : 0;
    }

    private boolean needsRewriting(MethodModel method) {
        return padding(method) > 0 || Helpers.elements(method).anyMatch(element -> helpers.calledBy(element) != null);
    }

    private byte[] rewrite(ClassModel model) {
        return ClassFile.of().transformClass(model, (out, member) -> {
            if (!(member instanceof MethodModel method) || !needsRewriting(method)) {
                out.with(member);
            } else if (Helpers.isMarked(method, "PerConstant")) {
                specialise(out, model.thisClass().asSymbol(), method);
            } else {
                replaceCode(out, method, code -> writePadded(code, method, padding(method), Map.of()));
            }
        });
    }

    private static void replaceCode(ClassBuilder out, MethodModel method, Consumer<CodeBuilder> code) {
        out.transformMethod(method, (builder, part) -> {
            if (part instanceof CodeModel) {
                builder.withCode(code);
            } else {
                builder.with(part);
            }
        });
    }

    private void writePadded(CodeBuilder out, MethodModel method, int padding, Map<Integer, Object> constants) {
        for (int i = padding; i > 0; i--) {
            out.nop();
        }
        helpers.writeExpanded(out, method, constants);
    }

    /**
     * Adds a copy for each constant, and makes the method call the right copy. Each use names the constant itself. A
     * compilation that starts inside a loop would not know a variable's value, and could grow too large for C1, which
     * leaves the method slow for good.
     */
    private void specialise(ClassBuilder out, ClassDesc owner, MethodModel method) {
        MethodTypeDesc signature = method.methodTypeSymbol();
        ClassDesc type = signature.parameterType(0);
        if (!method.flags().has(AccessFlag.STATIC) || constants(type).isEmpty()) {
            throw new IllegalStateException("@PerConstant %s must be static, and start with an enum of the kernels"
                    .formatted(method.methodName()));
        }
        String prefix = method.methodName() + "$";
        for (String constant : constants(type)) {
            out.withMethodBody(
                    prefix + constant,
                    signature,
                    ACC_PRIVATE | ACC_STATIC | ACC_SYNTHETIC,
                    code -> writePadded(
                            code,
                            method,
                            INLINING_LIMIT + 1,
                            Map.of(0, new OperandStack.EnumConstant(type, constant))));
        }
        replaceCode(out, method, code -> {
            for (String constant : constants(type)) {
                Label next = code.newLabel();
                code.aload(0).getstatic(type, constant, type).if_acmpne(next);
                for (int i = 0; i < signature.parameterCount(); i++) {
                    code.loadLocal(TypeKind.from(signature.parameterType(i)), code.parameterSlot(i));
                }
                code.invokestatic(owner, prefix + constant, signature)
                        .return_(TypeKind.from(signature.returnType()))
                        .labelBinding(next);
            }
            // Only null is left, and this throws for it.
            code.aconst_null().athrow();
        });
    }

    private List<String> constants(ClassDesc type) {
        return classes.stream()
                .filter(model -> model.thisClass().asSymbol().equals(type))
                .flatMap(model -> model.fields().stream())
                .filter(field -> field.flags().has(AccessFlag.ENUM))
                .map(field -> field.fieldName().stringValue())
                .toList();
    }
}
