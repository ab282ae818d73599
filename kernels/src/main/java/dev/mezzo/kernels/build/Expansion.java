package dev.mezzo.kernels.build;

import java.lang.classfile.Attributes;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Instruction;
import java.lang.classfile.Label;
import java.lang.classfile.MethodModel;
import java.lang.classfile.Opcode;
import java.lang.classfile.TypeKind;
import java.lang.classfile.instruction.BranchInstruction;
import java.lang.classfile.instruction.ConstantInstruction;
import java.lang.classfile.instruction.ConvertInstruction;
import java.lang.classfile.instruction.ExceptionCatch;
import java.lang.classfile.instruction.FieldInstruction;
import java.lang.classfile.instruction.IncrementInstruction;
import java.lang.classfile.instruction.InvokeInstruction;
import java.lang.classfile.instruction.LabelTarget;
import java.lang.classfile.instruction.LineNumber;
import java.lang.classfile.instruction.LoadInstruction;
import java.lang.classfile.instruction.LookupSwitchInstruction;
import java.lang.classfile.instruction.OperatorInstruction;
import java.lang.classfile.instruction.ReturnInstruction;
import java.lang.classfile.instruction.StoreInstruction;
import java.lang.classfile.instruction.TableSwitchInstruction;
import java.lang.classfile.instruction.ThrowInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.ConstantDescs;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Writes one method's code with its helpers copied in. It leaves out the branches that constant arguments rule out, since the JVM
 * compiles no method of over 8,000 bytes.
 */
final class Expansion {
    private final Helpers helpers;
    private final CodeBuilder out;
    private final MethodModel method;
    private final OperandStack stack;

    /** Where this method's locals start. Only the outermost method has 0, or returns. */
    private final int base;

    private final Map<Integer, Object> constantLocals;
    private final Map<Label, Label> labels = new HashMap<>();

    /** The labels that written code may jump to. */
    private final Set<Label> targets = new HashSet<>();

    private final @Nullable Label end;
    private boolean reachable = true;

    /** Where a jump goes that is not yet written. It never is, if all the code that it passes is dead. */
    private @Nullable Label skippingTo;

    private Expansion(
            Helpers helpers,
            CodeBuilder out,
            MethodModel method,
            OperandStack stack,
            int base,
            Map<Integer, Object> constants,
            @Nullable Label end) {
        this.helpers = helpers;
        this.out = out;
        this.method = method;
        this.stack = stack;
        this.base = base;
        this.constantLocals = constants;
        this.end = end;
    }

    /** @param constants the enum constants or integers that some of the method's locals always hold */
    static void write(Helpers helpers, CodeBuilder out, MethodModel method, Map<Integer, Object> constants) {
        new Expansion(helpers, out, method, new OperandStack(out), 0, constants, null).write();
    }

    private void write() {
        Set<Label> passed = new HashSet<>(), loops = new HashSet<>();
        Helpers.elements(method).forEach(element -> {
            if (element instanceof LabelTarget target) {
                passed.add(target.label());
            } else if (element instanceof BranchInstruction branch && passed.contains(branch.target())) {
                loops.add(branch.target());
            }
        });
        Helpers.elements(method).forEach(element -> {
            switch (element) {
                case LabelTarget target -> arriveAt(own(target.label()), loops.contains(target.label()));
                case ExceptionCatch handler -> {
                    targets.add(handler.handler());
                    out.with(handler);
                }
                case LineNumber line when reachable && end == null -> out.with(line);
                case BranchInstruction branch when reachable -> branch(branch, loops.contains(branch.target()));
                case Instruction instruction when reachable -> write(instruction);
                default -> {}
            }
        });
        if (end != null) {
            arriveAt(end, false);
        }
    }

    private Label own(Label label) {
        return end == null ? label : labels.computeIfAbsent(label, _ -> out.newLabel());
    }

    private void arriveAt(Label label, boolean startsLoop) {
        if (label.equals(skippingTo)) {
            skippingTo = null;
            reachable = true;
        }
        if (targets.contains(label) || (startsLoop && reachable)) {
            stack.forget();
            if (skippingTo != null) {
                out.goto_(skippingTo);
                targets.add(skippingTo);
                skippingTo = null;
            }
            reachable = true;
        }
        out.labelBinding(label);
    }

    private void skipTo(Label label) {
        skippingTo = label;
        reachable = false;
    }

    private void branch(BranchInstruction branch, boolean loops) {
        Optional<Boolean> taken = loops ? Optional.empty() : stack.decide(branch.opcode());
        if (taken.isEmpty()) {
            stack.forget();
            out.branch(branch.opcode(), own(branch.target()));
            targets.add(own(branch.target()));
            reachable = branch.opcode() != Opcode.GOTO;
        } else if (taken.get()) {
            skipTo(own(branch.target()));
        }
    }

    private void write(Instruction instruction) {
        MethodModel helper = helpers.calledBy(instruction);
        if (helper != null) {
            expand(helper);
            return;
        }
        switch (instruction) {
            case LoadInstruction load
            when constantLocals.containsKey(load.slot()) -> stack.push(constantLocals.get(load.slot()));
            case ConstantInstruction constant
            when constant.constantValue() instanceof Integer value -> stack.push(value);
            case FieldInstruction field
            when helpers.isEnumConstant(field) ->
                stack.push(new OperandStack.EnumConstant(
                        field.typeSymbol(), field.name().stringValue()));
            case ReturnInstruction _ when end != null -> skipTo(end);
            case LoadInstruction load -> stack.write(LoadInstruction.of(load.typeKind(), base + load.slot()), 0, 1);
            case StoreInstruction store ->
                stack.write(StoreInstruction.of(store.typeKind(), base + store.slot()), 1, 0);
            case IncrementInstruction increment ->
                stack.write(IncrementInstruction.of(base + increment.slot(), increment.constant()), 0, 0);
            case ConstantInstruction _ -> stack.write(instruction, 0, 1);
            case FieldInstruction field when field.opcode() == Opcode.GETSTATIC -> stack.write(instruction, 0, 1);
            case ConvertInstruction _ -> stack.write(instruction, 1, 1);
            case OperatorInstruction operator ->
                stack.write(instruction, operator.opcode().name().matches(".NEG|ARRAYLENGTH") ? 1 : 2, 1);
            case InvokeInstruction call ->
                stack.write(
                        instruction,
                        call.typeSymbol().parameterCount() + (call.opcode() == Opcode.INVOKESTATIC ? 0 : 1),
                        call.typeSymbol().returnType().equals(ConstantDescs.CD_void) ? 0 : 1);
            default -> writeOther(instruction);
        }
    }

    private void writeOther(Instruction instruction) {
        stack.forget();
        out.with(instruction);
        reachable = false;
        switch (instruction) {
            case TableSwitchInstruction choice -> {
                targets.add(choice.defaultTarget());
                choice.cases().forEach(each -> targets.add(each.target()));
            }
            case LookupSwitchInstruction choice -> {
                targets.add(choice.defaultTarget());
                choice.cases().forEach(each -> targets.add(each.target()));
            }
            case ReturnInstruction _, ThrowInstruction _ -> {}
            default -> reachable = true;
        }
    }

    /** Moves the arguments from the stack to fresh locals, and repeats the helper's instructions on those. */
    private void expand(MethodModel helper) {
        int first = base + method.findAttribute(Attributes.code()).orElseThrow().maxLocals();
        List<ClassDesc> parameters = helper.methodTypeSymbol().parameterList();
        int slot = parameters.stream()
                .mapToInt(type -> TypeKind.from(type).slotSize())
                .sum();
        Map<Integer, Object> constants = new HashMap<>();
        for (ClassDesc type : parameters.reversed()) {
            slot -= TypeKind.from(type).slotSize();
            Optional<Object> constant = changes(helper, slot) ? Optional.empty() : stack.popConstant();
            if (constant.isPresent()) {
                constants.put(slot, constant.get());
            } else {
                stack.write(StoreInstruction.of(TypeKind.from(type), first + slot), 1, 0);
            }
        }
        new Expansion(helpers, out, helper, stack, first, constants, out.newLabel()).write();
    }

    private static boolean changes(MethodModel method, int slot) {
        return Helpers.elements(method)
                .anyMatch(element -> (element instanceof StoreInstruction store && store.slot() == slot)
                        || (element instanceof IncrementInstruction increment && increment.slot() == slot));
    }
}
