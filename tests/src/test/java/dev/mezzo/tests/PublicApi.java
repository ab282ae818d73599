package dev.mezzo.tests;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import dev.mezzo.amp.Trace;
import dev.mezzo.nn.DataLoader;
import dev.mezzo.tensor.Profiler;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Every public constructor and method from {@code core} to {@code amp}, found by reflection. */
final class PublicApi {
    private static final Pattern EXPORTED = Pattern.compile(".*/dev/mezzo/(core|kernels|tensor|nn|amp)/[^/]+");

    static final List<Member> MEMBERS = new ClassFileImporter()
            .withImportOption(location -> location.matches(EXPORTED)).importPackages("dev.mezzo").stream()
                    .<Class<?>>map(JavaClass::reflect)
                    .filter(PublicApi::isPublic)
                    // These only report what a trace found, and no call makes one to order.
                    .filter(type ->
                            type.getEnclosingClass() != Trace.class && type.getEnclosingClass() != Profiler.class)
                    // The user implements these.
                    .filter(type -> type.getEnclosingClass() != DataLoader.class)
                    .flatMap(PublicApi::members)
                    .sorted(Comparator.comparing(Member::toString))
                    .toList();

    private static final Map<Class<?>, List<Member>> METHODS =
            MEMBERS.stream().filter(Member::needsReceiver).collect(Collectors.groupingBy(Member::owner));

    private PublicApi() {}

    static List<Member> instanceMethodsOf(Class<?> type) {
        return METHODS.get(type);
    }

    /** A constructor or a method of {@code owner}, which may have inherited it. */
    record Member(Class<?> owner, Executable code) {
        boolean needsReceiver() {
            return code instanceof Method && !Modifier.isStatic(code.getModifiers());
        }

        Class<?> result() {
            return code instanceof Method method ? method.getReturnType() : owner;
        }

        /** Throws what the member throws. */
        Object invoke(Object receiver, Object[] arguments) {
            try {
                return code instanceof Method method
                        ? method.invoke(receiver, arguments)
                        : ((Constructor<?>) code).newInstance(arguments);
            } catch (ReflectiveOperationException e) {
                throw e instanceof InvocationTargetException && e.getCause() instanceof RuntimeException thrown
                        ? thrown
                        : new IllegalCallerException(e);
            }
        }

        @Override
        public String toString() {
            return owner.getSimpleName() + "." + (code instanceof Method ? code.getName() : "new")
                    + Arrays.stream(code.getParameterTypes())
                            .map(Class::getSimpleName)
                            .toList();
        }
    }

    private static boolean isPublic(Class<?> type) {
        return Modifier.isPublic(type.getModifiers())
                && !type.getPackageName().contains(".internal")
                && (type.getEnclosingClass() == null || isPublic(type.getEnclosingClass()));
    }

    private static Stream<Member> members(Class<?> type) {
        return Stream.<Executable>concat(Arrays.stream(type.getConstructors()), Arrays.stream(type.getMethods()))
                .filter(code -> code.getDeclaringClass().getName().startsWith("dev.mezzo."))
                .filter(code -> !code.isSynthetic() && isPublic(code.getDeclaringClass()))
                .filter(code -> Arrays.stream(code.getParameterTypes()).allMatch(PublicApi::isPublic))
                .filter(code -> !(type.isEnum() && code.getName().equals("valueOf")))
                .map(code -> new Member(type, code));
    }
}
