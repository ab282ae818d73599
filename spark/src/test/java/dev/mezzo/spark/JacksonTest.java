package dev.mezzo.spark;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.cfg.PackageVersion;
import com.fasterxml.jackson.module.scala.DefaultScalaModule;
import java.io.IOException;
import java.lang.classfile.ClassFile;
import java.lang.classfile.constantpool.MemberRefEntry;
import java.lang.classfile.constantpool.PoolEntry;
import java.lang.invoke.MethodType;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The libraries are compiled against a newer Jackson than the one that Spark puts before it. */
class JacksonTest {
    @Test
    void sparksJacksonHasEveryMethodAndFieldThatMezzoUses() throws IOException, ClassNotFoundException {
        assertThat(PackageVersion.VERSION.getMinorVersion())
                .isEqualTo(new DefaultScalaModule().version().getMinorVersion());
        List<MemberRefEntry> used = new ArrayList<>();
        for (String module : List.of("io", "text", "models")) {
            try (Stream<Path> files = Files.walk(Path.of("..", module, "target/classes"))) {
                for (Path file :
                        files.filter(path -> path.toString().endsWith(".class")).toList()) {
                    for (PoolEntry entry : ClassFile.of().parse(file).constantPool()) {
                        if (entry instanceof MemberRefEntry member
                                && member.owner().asInternalName().startsWith("com/fasterxml")) {
                            used.add(member);
                        }
                    }
                }
            }
        }

        assertThat(used).hasSizeGreaterThan(20);
        for (MemberRefEntry member : used) {
            assertThat(members(Class.forName(member.owner().asInternalName().replace('/', '.'))))
                    .as(member.owner().asInternalName())
                    .contains(member.name().stringValue() + member.type().stringValue());
        }
    }

    private static Stream<String> members(Class<?> type) {
        return Stream.of(
                        Stream.of(type.getFields())
                                .map(field -> field.getName() + field.getType().descriptorString()),
                        Stream.of(type.getMethods())
                                .map(method -> method.getName()
                                        + MethodType.methodType(method.getReturnType(), method.getParameterTypes())
                                                .descriptorString()),
                        Stream.of(type.getConstructors())
                                .map(made -> "<init>"
                                        + MethodType.methodType(void.class, made.getParameterTypes())
                                                .descriptorString()))
                .flatMap(names -> names);
    }
}
