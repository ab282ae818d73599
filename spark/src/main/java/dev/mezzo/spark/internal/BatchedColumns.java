package dev.mezzo.spark.internal;

import static scala.jdk.javaapi.CollectionConverters.asJava;
import static scala.jdk.javaapi.CollectionConverters.asScala;

import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeReference;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GetStructField;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.plans.logical.DeserializeToObject;
import org.apache.spark.sql.catalyst.plans.logical.Join;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.MapPartitions;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.SerializeFromObject;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Metadata;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import scala.Option;

/**
 * Adds columns as {@code withColumn} does, but computes them a batch of rows at a time.
 *
 * <p>A UDF sees only one row. {@code Dataset.mapPartitions} sees many, but converts every value to Java and back, which
 * changes old dates and invalid UTF-8, and it makes new columns without the metadata or the identity of the old ones. So
 * this builds the plan of {@code mapPartitions} by hand, over Spark's internal rows.
 */
public final class BatchedColumns {
    private BatchedColumns() {}

    /** Adds a model's columns, apart from those with an empty name. */
    public static <M> Dataset<Row> add(
            Dataset<?> data,
            Column input,
            List<StructField> added,
            ModelSource source,
            Scorer<M> scorer,
            int batchSize) {
        List<Attribute> columns =
                new ArrayList<>(asJava(data.queryExecution().analyzed().output()));
        // The input comes first, so that the new columns follow the old ones.
        LogicalPlan packed = withNewIds(data.select(functions.struct(input, data.col("*"))));
        Attribute packedRow = packed.output().head();
        StructType before = (StructType) packedRow.dataType();

        // Other field names than before, or the optimizer could take one stage's output for the next one's input.
        StructType after = new StructType().add("#input", before.apply(0).dataType());
        added.forEach(field -> columns.add(DataTypeUtils.toAttribute(field)));
        for (Attribute column : columns) {
            after = after.add("#" + after.size(), column.dataType(), column.nullable());
        }
        LogicalPlan scored = new MapPartitions(
                new ScoredRows.OfPartition<>(source, scorer, before.apply(0).dataType(), added, batchSize),
                attribute("after", after),
                new DeserializeToObject(packedRow, attribute("before", before), packed));

        List<NamedExpression> fields = new ArrayList<>();
        List<NamedExpression> restored = new ArrayList<>();
        for (int i = 0; i < columns.size(); i++) {
            Attribute column = columns.get(i);
            Expression value = new GetStructField(new BoundReference(0, after, false), i + 1, Option.empty());
            fields.add(alias(value, attribute("#" + i, column.dataType())));
            if (i < columns.size() - added.size() || !column.name().isEmpty()) {
                restored.add(alias(fields.getLast().toAttribute(), column));
            }
        }
        LogicalPlan plan = new Project(
                asScala(restored).toList(),
                new SerializeFromObject(asScala(fields).toList(), scored));
        return org.apache.spark.sql.classic.Dataset$.MODULE$.ofRows(
                data.queryExecution().sparkSession(), plan);
    }

    /**
     * Returns a copy of a plan in which the columns have new ids, as the right side of a self-join does. The result takes over the
     * old ids, and Spark's analyzer would replace them there if they were also defined below it.
     */
    private static LogicalPlan withNewIds(Dataset<Row> data) {
        return ((Join) data.crossJoin(data).queryExecution().analyzed()).right();
    }

    private static AttributeReference attribute(String name, DataType type) {
        return DataTypeUtils.toAttribute(new StructField(name, type, false, Metadata.empty()));
    }

    /** Gives a value the name, the identity and the metadata of a column. */
    private static Alias alias(Expression value, Attribute column) {
        return new Alias(
                value,
                column.name(),
                column.exprId(),
                column.qualifier(),
                Option.apply(column.metadata()),
                asScala(List.<String>of()).toList());
    }
}
