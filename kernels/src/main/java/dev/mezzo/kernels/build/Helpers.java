package dev.mezzo.kernels.build;

import java.lang.classfile.Attributes;
import java.lang.classfile.ClassModel;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeElement;
import java.lang.classfile.CodeModel;
import java.lang.classfile.MethodModel;
import java.lang.classfile.Opcode;
import java.lang.classfile.instruction.ExceptionCatch;
import java.lang.classfile.instruction.FieldInstruction;
import java.lang.classfile.instruction.InvokeInstruction;
import java.lang.classfile.instruction.LookupSwitchInstruction;
import java.lang.classfile.instruction.TableSwitchInstruction;
import java.lang.reflect.AccessFlag;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The {@code @Inline} methods of the kernels, and the constants of their enums. */
final class Helpers {
    private final Map<String, MethodModel> bySignature = new HashMap<>();
    private final Set<String> enumConstants = new HashSet<>();
    private final Access access;

    Helpers(Collection<ClassModel> classes) {
        access = new Access(classes);
        for (ClassModel model : classes) {
            model.fields().stream()
                    .filter(field -> field.flags().has(AccessFlag.ENUM))
                    .forEach(field -> enumConstants.add(model.thisClass().asInternalName() + "." + field.fieldName()));
            for (MethodModel method : model.methods()) {
                if (isMarked(method, "Inline")) {
                    requireCopyable(method);
                    bySignature.put(
                            model.thisClass().asInternalName() + method.methodName() + method.methodType(), method);
                }
            }
        }
    }

    private static void requireCopyable(MethodModel helper) {
        if (!helper.flags().has(AccessFlag.STATIC)) {
            throw refusal(helper, "is an instance method; make it static");
        } else if (helper.flags().has(AccessFlag.SYNCHRONIZED)
                || elements(helper).anyMatch(ExceptionCatch.class::isInstance)) {
            throw refusal(helper, "has a try block or a lock, which a copy would lose; leave that to the caller");
        } else if (elements(helper)
                .anyMatch(element ->
                        element instanceof TableSwitchInstruction || element instanceof LookupSwitchInstruction)) {
            throw refusal(helper, "has a switch, which C2 would not fold; use if");
        }
    }

    private static IllegalStateException refusal(MethodModel helper, String problem) {
        return new IllegalStateException("@Inline %s %s".formatted(helper.methodName(), problem));
    }

    static boolean isMarked(MethodModel method, String annotation) {
        return method.findAttribute(Attributes.runtimeInvisibleAnnotations()).stream()
                .flatMap(attribute -> attribute.annotations().stream())
                .anyMatch(found -> found.classSymbol().displayName().equals(annotation));
    }

    static Stream<CodeElement> elements(MethodModel method) {
        return method.code().stream().flatMap(CodeModel::elementStream);
    }

    @Nullable
    MethodModel calledBy(CodeElement element) {
        return element instanceof InvokeInstruction call
                ? bySignature.get(call.owner().asInternalName() + call.name() + call.type())
                : null;
    }

    boolean isEnumConstant(FieldInstruction field) {
        return field.opcode() == Opcode.GETSTATIC
                && enumConstants.contains(field.owner().asInternalName() + "." + field.name());
    }

    /** As {@link Expansion#write}. */
    void writeExpanded(CodeBuilder out, MethodModel method, Map<Integer, Object> constants) {
        requireReachable(method, method.parent().orElseThrow());
        Expansion.write(this, out, method, constants);
    }

    /** A copy runs with its caller's rights, and the JVM would find out only when it first runs. */
    private void requireReachable(MethodModel method, ClassModel caller) {
        elements(method).forEach(element -> {
            MethodModel helper = calledBy(element);
            if (helper != null) {
                requireReachable(helper, caller);
            } else if (!access.allows(caller, element)) {
                throw refusal(
                        method,
                        "uses %s, which %s cannot reach; make that public"
                                .formatted(element, caller.thisClass().asInternalName()));
            }
        });
    }
}
