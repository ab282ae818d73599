/** LangChain4j's embedding, scoring and chat models, run by Mezzo inside this JVM. */
@NullMarked
package dev.mezzo.langchain4j;

import org.jspecify.annotations.NullMarked;
