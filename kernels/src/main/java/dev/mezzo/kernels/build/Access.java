package dev.mezzo.kernels.build;

import java.lang.classfile.AccessFlags;
import java.lang.classfile.Attributes;
import java.lang.classfile.ClassModel;
import java.lang.classfile.CodeElement;
import java.lang.classfile.constantpool.MemberRefEntry;
import java.lang.classfile.instruction.FieldInstruction;
import java.lang.classfile.instruction.InvokeInstruction;
import java.lang.constant.ClassDesc;
import java.lang.reflect.AccessFlag;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;

/** The JVM's rules on which class may use which field or method, for the classes of the kernels. */
final class Access {
    private record Member(ClassModel owner, AccessFlags flags) {}

    private final Map<String, Member> members = new HashMap<>();

    Access(Collection<ClassModel> classes) {
        for (ClassModel model : classes) {
            String owner = model.thisClass().asInternalName();
            model.fields()
                    .forEach(field -> members.put(
                            owner + field.fieldName() + field.fieldType(), new Member(model, field.flags())));
            model.methods()
                    .forEach(method -> members.put(
                            owner + method.methodName() + method.methodType(), new Member(model, method.flags())));
        }
    }

    boolean allows(ClassModel user, CodeElement element) {
        return switch (element) {
            case FieldInstruction use -> allows(user, use.field());
            case InvokeInstruction call -> allows(user, call.method());
            default -> true;
        };
    }

    private boolean allows(ClassModel user, MemberRefEntry reference) {
        Member member = members.get(reference.owner().asInternalName() + reference.name() + reference.type());
        if (member == null) {
            return true;
        } else if (member.flags().has(AccessFlag.PRIVATE)) {
            return nest(user).equals(nest(member.owner()));
        }
        return nest(user).packageName().equals(nest(member.owner()).packageName())
                || (member.flags().has(AccessFlag.PUBLIC)
                        && member.owner().flags().has(AccessFlag.PUBLIC));
    }

    private static ClassDesc nest(ClassModel model) {
        return model.findAttribute(Attributes.nestHost())
                .map(attribute -> attribute.nestHost().asSymbol())
                .orElse(model.thisClass().asSymbol());
    }
}
