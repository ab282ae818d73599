package dev.mezzo.tests;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.Dependency;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The arrows between modules and between packages. */
class ArchitectureTest {
    private static final JavaClasses MEZZO = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .withImportOption(location -> !location.contains("jmh_generated"))
            .importPackages("dev.mezzo");

    /** The modules that each may use, the JDK's Vector API among them. */
    private static final Map<String, String> MODULES = Map.ofEntries(
            Map.entry("core", ""),
            Map.entry("kernels", "core vector"),
            Map.entry("onednn", "core kernels"),
            Map.entry("tensor", "core kernels"),
            Map.entry("io", "core kernels tensor"),
            Map.entry("nn", "core tensor"),
            Map.entry("amp", "core tensor nn"),
            Map.entry("testing", "core tensor amp"),
            Map.entry("text", ""),
            Map.entry("models", "core tensor io nn amp text"),
            Map.entry("langchain4j", "text models"),
            Map.entry("cli", "core kernels tensor io nn amp text models"),
            Map.entry("bench", "core kernels tensor io nn amp models vector"));

    /** The modules that make up the runtime, and share their internals. */
    private static final List<String> RUNTIME = List.of("core", "kernels", "onednn", "tensor");

    private static final int MOST_FILES = 26;

    @Test
    void everyModuleUsesOnlyThoseBeforeIt() {
        assertThat(MEZZO.stream().map(ArchitectureTest::module).distinct())
                .isSubsetOf(MODULES.keySet())
                .contains("core", "cli", "bench");
        assertThat(dependencies().filter(use -> {
                    String from = module(use.getOriginClass());
                    String to = module(use.getTargetClass());
                    return !from.equals(to)
                            && !List.of(MODULES.get(from).split(" ")).contains(to);
                }))
                .isEmpty();
    }

    /** Each row lists all the packages under a root, and each may use only those before it. */
    @ParameterizedTest
    @CsvSource({
        "kernels.internal, simd parallel cast pointwise reduce matmul panel conv nn",
        "tensor.internal, handle fusion saved autograd dispatch ops.layout ops.pointwise ops.reduce ops.nn ops",
        "text.internal, unicode jinja search words model decode config pipeline",
        "models.internal, hub folder transformer family texts tuning saving unet",
        "cli, input console machine train pretrained files"
    })
    void everyPackageUsesOnlyThoseBeforeIt(String root, String names) {
        String prefix = "dev.mezzo." + root + ".";
        List<String> order = Stream.of(names.split(" ")).map(prefix::concat).toList();
        assertThat(MEZZO.stream()
                        .map(JavaClass::getPackageName)
                        .filter(name -> name.startsWith(prefix))
                        .distinct())
                .containsExactlyInAnyOrderElementsOf(order);
        assertThat(dependencies().filter(use -> {
                    int from = order.indexOf(use.getOriginClass().getPackageName());
                    return from >= 0 && order.indexOf(use.getTargetClass().getPackageName()) > from;
                }))
                .isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "dev.mezzo.kernels.internal.., dev.mezzo.kernels",
        "dev.mezzo.text.internal.., dev.mezzo.text",
        "dev.mezzo.models.internal.., dev.mezzo.models",
        "dev.mezzo.cli.*, dev.mezzo.cli"
    })
    void thePartsDoNotUseTheirFront(String parts, String front) {
        noClasses()
                .that()
                .resideInAPackage(parts)
                .should()
                .dependOnClassesThat()
                .resideInAPackage(front)
                .check(MEZZO);
    }

    @Test
    void everyFolderIsSmallAndEveryPackageSaysItsJob() throws IOException {
        Map<Path, List<Path>> folders;
        try (Stream<Path> files = Files.walk(Path.of(".."))) {
            folders = files.filter(file ->
                            file.toString().replace('\\', '/').matches("\\.\\./\\w+/src/\\w+/java/dev/.*\\.java"))
                    .collect(Collectors.groupingBy(Path::getParent));
        }
        assertThat(folders).hasSizeGreaterThan(MODULES.size()).allSatisfy((folder, files) -> {
            // An API package has as many classes as its users need names.
            assertThat(files).filteredOn(file -> !isApi(file)).hasSizeLessThanOrEqualTo(MOST_FILES);
            if (folder.getName(3).toString().equals("main")) {
                assertThat(folder.resolve("package-info.java")).exists();
            }
        });
    }

    private static String module(JavaClass type) {
        return type.getPackageName().split("\\.", -1)[2];
    }

    private static boolean isApi(Path file) {
        String name = file.subpath(5, file.getNameCount())
                .toString()
                .replace(".java", "")
                .replace(File.separatorChar, '.');
        return name.matches("dev\\.mezzo\\.\\w+\\.\\w+")
                && MEZZO.contain(name)
                && MEZZO.get(name).getModifiers().contains(JavaModifier.PUBLIC);
    }

    private static Stream<Dependency> dependencies() {
        return MEZZO.stream()
                .flatMap(type -> type.getDirectDependenciesFromSelf().stream())
                .filter(use ->
                        use.getTargetClass().getPackageName().matches("dev\\.mezzo\\..*|jdk\\.incubator\\.vector"));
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
    void noModuleAboveTheRuntimeReachesTheInternalsOfAnother() {
        assertThat(dependencies()
                        .filter(use -> !RUNTIME.contains(module(use.getOriginClass()))
                                && !module(use.getOriginClass()).equals(module(use.getTargetClass()))
                                && use.getTargetClass().getPackageName().contains(".internal")))
                .isEmpty();
    }

    @Test
    void theExamplesTheCommandAndTheBenchmarksUseThePublicApi() {
        noClasses()
                .that()
                .resideInAnyPackage("dev.mezzo.models.examples..", "dev.mezzo.cli..", "dev.mezzo.bench..")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("dev.mezzo..internal..", "dev.mezzo..spi")
                .check(MEZZO);
    }

    @Test
    void noTwoClassesHaveOneName() {
        assertThat(MEZZO.stream()
                        .filter(JavaClass::isTopLevelClass)
                        .map(JavaClass::getSimpleName)
                        .filter(name -> !name.endsWith("-info")))
                .doesNotHaveDuplicates();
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

    @Test
    void onlyPullOpensAConnection() {
        noClasses()
                .that()
                .resideOutsideOfPackage("dev.mezzo.models.internal.hub")
                .should()
                .dependOnClassesThat()
                .haveNameMatching(
                        "java\\.net\\.(http\\..*|.*Connection|.*Socket)|java\\.nio\\.channels\\..*SocketChannel")
                .check(MEZZO);
    }
}
