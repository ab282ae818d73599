/** What tests of operations, layers and policies need: generators of tensors, assertions and a scope for each test. */
package dev.mezzo.testing;
