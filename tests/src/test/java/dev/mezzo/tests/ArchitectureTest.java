package dev.mezzo.tests;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideOutsideOfPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The module rules. */
class ArchitectureTest {
    private static final JavaClasses MEZZO = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .withImportOption(location -> !location.contains("jmh_generated"))
            .importPackages("dev.mezzo");

    @ParameterizedTest
    @CsvSource({
        "core, ''",
        "kernels, core",
        "tensor, core kernels",
        "nn, core tensor",
        "amp, core tensor nn",
        "io, core kernels tensor",
        "cli, core kernels tensor nn amp io"
    })
    void arrowsPointOneWay(String module, String allowed) {
        String[] packages = Stream.concat(Stream.of(module), Arrays.stream(allowed.split(" ", -1)))
                .filter(name -> !name.isEmpty())
                .map(name -> "dev.mezzo." + name + "..")
                .toArray(String[]::new);
        noClasses()
                .that()
                .resideInAPackage(packages[0])
                .should()
                .dependOnClassesThat(
                        resideInAPackage("dev.mezzo..").and(JavaClass.Predicates.resideOutsideOfPackages(packages)))
                .check(MEZZO);
    }

    @Test
    void coreToAmpNeedNoThirdPartyLibrary() {
        classes()
                .that()
                .resideInAnyPackage(
                        "..mezzo.core..", "..mezzo.kernels..", "..mezzo.tensor..", "..mezzo.nn..", "..mezzo.amp..")
                .should()
                .onlyDependOnClassesThat()
                .resideInAnyPackage("dev.mezzo..", "java..", "jdk..", "com.sun.management", "org.jspecify..", "")
                .check(MEZZO);
    }

    @Test
    void onlyKernelsAndTheMeasureOfTheMachineUseTheVectorApi() {
        noClasses()
                .that()
                .resideOutsideOfPackage("dev.mezzo.kernels.internal")
                .and()
                .doNotHaveFullyQualifiedName("dev.mezzo.bench.Limits")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("jdk.incubator.vector")
                .check(MEZZO);
    }

    @Test
    void layersAndAutocastReachNoInternalsButTheHooks() {
        noClasses()
                .that()
                .resideInAnyPackage("dev.mezzo.nn..", "dev.mezzo.amp..")
                .should()
                .dependOnClassesThat(resideInAPackage("dev.mezzo..internal..").and(resideOutsideOfPackage("..hooks")))
                .check(MEZZO);
    }

    @Test
    void theCommandAndTheBenchmarksUseThePublicApiOnly() {
        noClasses()
                .that()
                .resideInAnyPackage("dev.mezzo.cli..", "dev.mezzo.bench..")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("dev.mezzo..internal..")
                .check(MEZZO);
    }

    @Test
    void noPublicNameClashesWithJavaLang() {
        assertThat(MEZZO.stream()
                        .filter(type ->
                                type.isTopLevelClass() && type.getModifiers().contains(JavaModifier.PUBLIC))
                        .map(JavaClass::getSimpleName))
                .contains("Tensor")
                .allSatisfy(name -> assertThat(Class.forName(Object.class.getModule(), "java.lang." + name))
                        .matches(type -> type == null || !Modifier.isPublic(type.getModifiers())));
    }
}
