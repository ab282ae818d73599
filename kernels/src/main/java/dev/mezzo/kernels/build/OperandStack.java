package dev.mezzo.kernels.build;

import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Instruction;
import java.lang.classfile.Opcode;
import java.lang.constant.ClassDesc;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/** What is known of the top of the operand stack, as code is written. A constant is pushed only when some instruction needs it. */
final class OperandStack {
    record EnumConstant(ClassDesc type, String name) {}

    private final CodeBuilder out;

    /** Each is an integer, an enum constant, or unknown. So is all that lies below them. */
    private final List<Optional<Object>> values = new ArrayList<>();

    private int unwritten;

    OperandStack(CodeBuilder out) {
        this.out = out;
    }

    void push(Object constant) {
        values.add(Optional.of(constant));
        unwritten++;
    }

    void write(Instruction instruction, int pops, int pushes) {
        flush();
        out.with(instruction);
        values.subList(Math.max(values.size() - pops, 0), values.size()).clear();
        values.addAll(Collections.nCopies(pushes, Optional.empty()));
    }

    void forget() {
        flush();
        values.clear();
    }

    private void flush() {
        for (; unwritten > 0; unwritten--) {
            switch (values.get(values.size() - unwritten).orElseThrow()) {
                case EnumConstant(ClassDesc type, String name) -> out.getstatic(type, name, type);
                case Object number -> out.loadConstant((int) number);
            }
        }
    }

    /** Takes the top value away if it is a constant. */
    Optional<Object> popConstant() {
        if (values.isEmpty() || values.getLast().isEmpty()) {
            return Optional.empty();
        } else if (unwritten > 0) {
            unwritten--;
        } else {
            out.pop();
        }
        return values.removeLast();
    }

    /** Tells whether a branch is taken, if its operands are constants, which it then takes away. */
    Optional<Boolean> decide(Opcode branch) {
        String name = branch.name();
        int operands = branch == Opcode.GOTO ? 0 : name.startsWith("IF_") ? 2 : 1;
        if (operands == 0) {
            return Optional.of(true);
        } else if (unwritten < operands || name.endsWith("NULL")) {
            return Optional.empty();
        }
        Object right = operands == 2 ? popConstant().orElseThrow() : 0;
        Object left = popConstant().orElseThrow();
        return Optional.of(
                switch (name.substring(name.length() - 2)) {
                    case "EQ" -> left.equals(right);
                    case "NE" -> !left.equals(right);
                    case "LT" -> (int) left < (int) right;
                    case "LE" -> (int) left <= (int) right;
                    case "GT" -> (int) left > (int) right;
                    default -> (int) left >= (int) right;
                });
    }
}
