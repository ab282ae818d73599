package dev.mezzo.kernels.build;

import java.lang.classfile.Attributes;
import java.lang.classfile.ClassModel;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeElement;
import java.lang.classfile.CodeModel;
import java.lang.classfile.Instruction;
import java.lang.classfile.Label;
import java.lang.classfile.MethodModel;
import java.lang.classfile.TypeKind;
import java.lang.classfile.instruction.BranchInstruction;
import java.lang.classfile.instruction.ExceptionCatch;
import java.lang.classfile.instruction.IncrementInstruction;
import java.lang.classfile.instruction.InvokeInstruction;
import java.lang.classfile.instruction.LabelTarget;
import java.lang.classfile.instruction.LoadInstruction;
import java.lang.classfile.instruction.LookupSwitchInstruction;
import java.lang.classfile.instruction.ReturnInstruction;
import java.lang.classfile.instruction.StoreInstruction;
import java.lang.classfile.instruction.TableSwitchInstruction;
import java.lang.constant.ClassDesc;
import java.lang.reflect.AccessFlag;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The {@code @Inline} methods of the kernels, and how to copy one into a caller. */
final class Helpers {
    private final Map<String, MethodModel> bySignature = new HashMap<>();
    private final Access access;

    Helpers(Collection<ClassModel> classes) {
        access = new Access(classes);
        for (ClassModel model : classes) {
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

    /** Writes a method's code with its helpers copied in. */
    void writeExpanded(CodeBuilder out, MethodModel method) {
        requireReachable(method, method.parent().orElseThrow());
        elements(method).forEach(element -> emit(out, element, locals(method)));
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

    private static int locals(MethodModel method) {
        return method.findAttribute(Attributes.code()).orElseThrow().maxLocals();
    }

    private void emit(CodeBuilder out, CodeElement element, int firstFreeSlot) {
        MethodModel helper = calledBy(element);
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
        Map<Label, Label> labels = new HashMap<>();
        UnaryOperator<Label> fresh = label -> labels.computeIfAbsent(label, _ -> out.newLabel());
        Label end = out.newLabel();
        boolean branches = elements(helper).anyMatch(BranchInstruction.class::isInstance);
        elements(helper).forEach(element -> {
            switch (element) {
                case LoadInstruction load -> out.loadLocal(load.typeKind(), base + load.slot());
                case StoreInstruction store -> out.storeLocal(store.typeKind(), base + store.slot());
                case IncrementInstruction increment -> out.iinc(base + increment.slot(), increment.constant());
                case LabelTarget target -> out.labelBinding(fresh.apply(target.label()));
                case BranchInstruction branch -> out.branch(branch.opcode(), fresh.apply(branch.target()));
                case ReturnInstruction _ when branches -> out.goto_(end);
                case ReturnInstruction _ -> {}
                case Instruction other -> emit(out, other, base + locals(helper));
                default -> {}
            }
        });
        out.labelBinding(end);
    }
}
