/** Mezzo on Apache Spark. {@link dev.mezzo.spark.TextEmbedder}, {@link dev.mezzo.spark.TextClassifier} and {@link
 * dev.mezzo.spark.ModelTransformer} are stages of a pipeline, and {@link dev.mezzo.spark.DataParallel} trains a model. */
@NullMarked
package dev.mezzo.spark;

import org.jspecify.annotations.NullMarked;
