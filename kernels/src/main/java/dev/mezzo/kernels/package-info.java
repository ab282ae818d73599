/**
 * The kernels' own settings, such as {@link Threads}, and {@link Casts} between number formats for programs that want
 * no tensors.
 *
 * <p>Start the JVM with {@code --add-modules jdk.incubator.vector} and {@code --enable-native-access}.
 */
package dev.mezzo.kernels;
