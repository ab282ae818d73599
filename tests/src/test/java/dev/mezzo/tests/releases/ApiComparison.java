package dev.mezzo.tests.releases;

import japicmp.cmp.JApiCmpArchive;
import japicmp.cmp.JarArchiveComparator;
import japicmp.cmp.JarArchiveComparatorOptions;
import japicmp.model.JApiChangeStatus;
import japicmp.model.JApiClass;
import japicmp.model.JApiCompatibility;
import japicmp.model.JApiCompatibilityChange;
import japicmp.model.JApiCompatibilityChangeType;
import java.io.File;
import java.lang.module.ModuleDescriptor.Exports;
import java.lang.module.ModuleFinder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javassist.CtConstructor;
import javassist.bytecode.AccessFlag;

/** Finds, with japicmp, what would stop a program written against some jars from compiling or running on others. */
final class ApiComparison {
    /** These break only a class that implements the type, which users cannot write for a sealed one. */
    private static final Set<JApiCompatibilityChangeType> FOR_IMPLEMENTERS = Set.of(
            JApiCompatibilityChangeType.METHOD_ADDED_TO_INTERFACE,
            JApiCompatibilityChangeType.METHOD_ABSTRACT_ADDED_TO_CLASS);

    private final List<String> breaks = new ArrayList<>();

    private ApiComparison() {}

    /** Returns a line for each break in a package that the released jars export to everyone. */
    static List<String> breaks(List<Path> released, List<Path> current) {
        Set<String> promised = exportedPackages(released);
        ApiComparison comparison = new ApiComparison();
        exportedPackages(released).stream()
                .filter(name -> !exportedPackages(current).contains(name))
                .forEach(name -> comparison.breaks.add(name + ": no longer exported"));

        JarArchiveComparatorOptions options = new JarArchiveComparatorOptions();
        options.getClassPathEntries()
                .addAll(List.of(System.getProperty("java.class.path").split(File.pathSeparator, -1)));
        new JarArchiveComparator(options)
                .compare(archives(released), archives(current)).stream()
                        .filter(type -> type.getOldClass()
                                .filter(old -> promised.contains(old.getPackageName()))
                                .isPresent())
                        .forEach(comparison::check);
        return comparison.breaks;
    }

    static Set<String> exportedPackages(List<Path> jars) {
        return ModuleFinder.of(jars.toArray(Path[]::new)).findAll().stream()
                .flatMap(module -> module.descriptor().exports().stream())
                .filter(exports -> !exports.isQualified())
                .map(Exports::source)
                .collect(Collectors.toSet());
    }

    private static List<JApiCmpArchive> archives(List<Path> jars) {
        return jars.stream().map(jar -> new JApiCmpArchive(jar.toFile(), "")).toList();
    }

    private void check(JApiClass type) {
        note(type, "", type);
        type.getMethods().forEach(method -> note(type, "." + method.getName(), method));
        // japicmp reports a removed constructor even if only its own package could call it.
        type.getConstructors().stream()
                .filter(constructor -> constructor
                        .getOldConstructor()
                        .filter(ApiComparison::isCallable)
                        .isPresent())
                .forEach(constructor -> note(type, ".new", constructor));
        type.getFields().forEach(field -> note(type, "." + field.getName(), field));
        type.getInterfaces().forEach(parent -> note(type, " implements " + parent.getFullyQualifiedName(), parent));
        note(type, " extends", type.getSuperclass());
        // japicmp lets this pass, but a switch over all the old constants no longer compiles.
        type.getFields().stream()
                .filter(field -> field.getChangeStatus() == JApiChangeStatus.NEW)
                .filter(field -> (field.getNewFieldOptional().orElseThrow().getModifiers() & AccessFlag.ENUM) != 0)
                .forEach(field -> breaks.add(type.getFullyQualifiedName() + "." + field.getName() + ": new constant"));
    }

    private void note(JApiClass type, String member, JApiCompatibility compared) {
        compared.getCompatibilityChanges().stream()
                .filter(change -> !change.isBinaryCompatible() || !change.isSourceCompatible())
                .map(JApiCompatibilityChange::getType)
                .filter(change -> !FOR_IMPLEMENTERS.contains(change) || wasOpenToUsers(type))
                .forEach(change -> breaks.add(type.getFullyQualifiedName() + member + ": " + change));
    }

    private static boolean wasOpenToUsers(JApiClass type) {
        var old = type.getOldClass().orElseThrow();
        return old.getClassFile2().getAttribute("PermittedSubclasses") == null
                && (old.isInterface()
                        || Stream.of(old.getDeclaredConstructors()).anyMatch(ApiComparison::isCallable));
    }

    private static boolean isCallable(CtConstructor constructor) {
        return (constructor.getModifiers() & (AccessFlag.PUBLIC | AccessFlag.PROTECTED)) != 0;
    }
}
