package dev.mezzo.spark.internal;

import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.ObjectStreamClass;
import java.io.OutputStream;
import java.io.Serial;
import java.io.Serializable;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.zip.CRC32C;
import java.util.zip.CheckedOutputStream;
import org.apache.spark.sql.types.DataType;
import org.jspecify.annotations.Nullable;

/** A partition's examples, with a checksum that tells whether Spark has computed the same ones again. */
public final class PartitionExamples<T> implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    public final ArrayList<T> list = new ArrayList<>();
    public final long checksum;

    /** The checksum is of the serialized form, since the hash code of an array or an enum differs between executors. */
    public PartitionExamples(Iterator<T> examples) throws IOException {
        examples.forEachRemaining(list::add);
        CRC32C crc = new CRC32C();
        try (var out = new ContentStream(new CheckedOutputStream(OutputStream.nullOutputStream(), crc))) {
            for (T example : list) {
                out.writeObject(example);
                // Whether two examples share an object, such as a string, depends on how Spark got them.
                out.reset();
            }
        }
        checksum = crc.getValue();
    }

    private static final class ContentStream extends ObjectOutputStream {
        ContentStream(OutputStream out) throws IOException {
            super(out);
            enableReplaceObject(true);
        }

        /** A whole descriptor would be written again for each example. */
        @Override
        protected void writeClassDescriptor(ObjectStreamClass type) throws IOException {
            writeInt(type.getFields().length);
        }

        /** Leaves out a row's schema, which has lazy fields, and opens up what only Kryo could serialize. */
        @Override
        protected @Nullable Object replaceObject(Object object) throws IOException {
            if (object instanceof Serializable) {
                return object instanceof DataType ? null : object;
            }
            List<@Nullable Object> values = new ArrayList<>();
            for (Class<?> type = object.getClass(); type != null; type = type.getSuperclass()) {
                for (Field field : type.getDeclaredFields()) {
                    if ((field.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT)) == 0
                            && field.trySetAccessible()) {
                        try {
                            values.add(field.get(object));
                        } catch (IllegalAccessException e) {
                            throw new IOException(e);
                        }
                    }
                }
            }
            return values;
        }
    }
}
