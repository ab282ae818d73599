package dev.mezzo.spark;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideOutsideOfPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.Architectures.layeredArchitecture;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import org.junit.jupiter.api.Test;

/** The rules of the other modules' architecture test, which cannot see this module. */
class SparkArchitectureTest {
    private static final JavaClasses SPARK = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .importPackages("dev.mezzo.spark");

    @Test
    void itUsesOnlyThePublicApiOfTheModulesBeforeIt() {
        classes()
                .should()
                .onlyDependOnClassesThat(resideOutsideOfPackage("dev.mezzo..")
                        .or(resideInAnyPackage(
                                "dev.mezzo.spark..",
                                "dev.mezzo.core",
                                "dev.mezzo.kernels",
                                "dev.mezzo.tensor",
                                "dev.mezzo.io",
                                "dev.mezzo.nn",
                                "dev.mezzo.amp",
                                "dev.mezzo.text",
                                "dev.mezzo.models",
                                "dev.mezzo.models.examples.gpt")))
                .check(SPARK);
    }

    @Test
    void eachPackageUsesOnlyTheOneBelowIt() {
        layeredArchitecture()
                .consideringOnlyDependenciesInLayers()
                .ensureAllClassesAreContainedInArchitecture()
                .layer("examples")
                .definedBy("dev.mezzo.spark.examples")
                .layer("api")
                .definedBy("dev.mezzo.spark")
                .layer("internal")
                .definedBy("dev.mezzo.spark.internal")
                .whereLayer("examples")
                .mayNotBeAccessedByAnyLayer()
                .whereLayer("api")
                .mayOnlyBeAccessedByLayers("examples")
                .whereLayer("internal")
                .mayOnlyBeAccessedByLayers("api")
                .check(SPARK);
    }

    /** They change between Spark's releases, so they stay in few places. */
    @Test
    void onlyTheInternalPackageUsesSparksPlansAndRows() {
        noClasses()
                .that()
                .resideOutsideOfPackage("dev.mezzo.spark.internal")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(
                        "org.apache.spark.sql.catalyst.plans..",
                        "org.apache.spark.sql.catalyst.expressions..",
                        "org.apache.spark.sql.execution..",
                        "org.apache.spark.sql.classic..")
                .check(SPARK);
    }

    @Test
    void itLeavesTheVectorApiToTheKernels() {
        noClasses()
                .should()
                .dependOnClassesThat()
                .resideInAPackage("jdk.incubator.vector")
                .check(SPARK);
    }
}
