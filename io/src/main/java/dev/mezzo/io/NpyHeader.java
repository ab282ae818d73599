package dev.mezzo.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mezzo.core.Shape;
import dev.mezzo.io.TensorStream.Receiver;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** What precedes the elements in an npy file: a signature, a version, a length, and a Python dictionary. */
record NpyHeader(ElementType type, Shape shape, ByteOrder order, boolean columnMajor) {
    static final String MAGIC = "\u0093NUMPY";

    private static final int MAX_BYTES = 1 << 20;
    private static final int ALIGNMENT = 64;

    // Python 2 wrote u before some strings and L after some numbers.
    private static final Pattern ITEM = Pattern.compile(
            "\\G\\s*+u?['\"](\\w++)['\"]\\s*+:\\s*+(?:u?['\"]([^'\"]*+)['\"]|(True|False|\\([^)]*+\\)))\\s*+(?:,|$)");
    private static final Pattern SIZE = Pattern.compile("\\G\\s*+(\\d++)L?\\s*+(?:,|$)");
    private static final Pattern RECORDS = Pattern.compile("descr['\"]\\s*+:\\s*+(?=\\[)");
    private static final String RECORD = "record";

    /** Reads the header of an array that should take {@code size} bytes in all. */
    static NpyHeader read(Origin origin, Input input, long size) throws IOException {
        if (!readMagic(input)) {
            throw origin.refusal("this is not an npy array; write it with numpy.save or numpy.savez");
        }
        ByteBuffer version = input.next(2);
        int major = version.get();
        int minor = version.get();
        if (major < 1 || major > 3 || minor != 0) {
            throw origin.refusal("npy version %d.%d is unknown; use 1.0, 2.0 or 3.0".formatted(major, minor));
        }
        long length = major == 1
                ? Short.toUnsignedLong(input.next(2).getShort())
                : Integer.toUnsignedLong(input.next(4).getInt());
        if (length > MAX_BYTES) {
            throw origin.refusal(
                    "its header claims %d bytes, over the limit of 1 MiB; it is damaged".formatted(length));
        }
        String text = (major == 3 ? UTF_8 : ISO_8859_1)
                .decode(input.next((int) length))
                .toString();
        NpyHeader header = parse(origin, text.strip());
        if (header.type.isOpaque()) {
            return header;
        }
        long needed = input.position() + header.type.byteSize(header.shape);
        if (needed > size) {
            throw origin.truncated(needed, size);
        }
        if (needed < size) {
            throw origin.refusal("%d bytes follow the array; if they are more arrays, save them with numpy.savez"
                    .formatted(size - needed));
        }
        return header;
    }

    /** Reads as many bytes as the signature has, and tells whether they are it. */
    static boolean readMagic(Input input) throws IOException {
        return ISO_8859_1.decode(input.next(MAGIC.length())).toString().equals(MAGIC);
    }

    private static NpyHeader parse(Origin origin, String text) throws IOException {
        String body = inside('{', withoutFields(text), '}');
        Map<String, String> items = new HashMap<>();
        Matcher item = ITEM.matcher(body);
        int end = 0;
        while (item.find() && items.put(item.group(1), item.group(item.group(2) == null ? 3 : 2)) == null) {
            end = item.end();
        }
        String order = items.getOrDefault("fortran_order", "");
        String shape = items.getOrDefault("shape", "");
        if (end != body.length()
                || !items.keySet().equals(Set.of("descr", "fortran_order", "shape"))
                || !order.matches("True|False")
                || !shape.matches("(?s)\\(.*\\)")) {
            throw origin.refusal("its header %s is not a dictionary of descr, fortran_order and shape"
                    .formatted(Origin.quote(text)));
        }
        String descr = items.getOrDefault("descr", "");
        return new NpyHeader(type(descr), shape(origin, shape), byteOrder(descr), order.equals("True"));
    }

    /** A structured array lists its fields where any other has a string. */
    private static String withoutFields(String text) {
        Matcher fields = RECORDS.matcher(text);
        return fields.find()
                ? text.substring(0, fields.end()) + "'" + RECORD + "'" + text.substring(text.lastIndexOf(']') + 1)
                : text;
    }

    private static String inside(char open, String text, char close) {
        boolean enclosed = text.length() >= 2 && text.charAt(0) == open && text.charAt(text.length() - 1) == close;
        return enclosed ? text.substring(1, text.length() - 1).strip() : "";
    }

    private static ElementType type(String descr) {
        String code = descr.replaceFirst("^[<>|=]", "");
        if (code.startsWith("O")) {
            return ElementType.opaque(
                    "object",
                    "this array holds pickled Python objects. Loading them can run code, so Mezzo never"
                            + " does; save an array of numbers");
        }
        if (code.equals(RECORD)) {
            return ElementType.opaque(
                    RECORD, "this is a structured array; save each of its fields as an array of numbers");
        }
        if (code.matches("[US]\\d+")) {
            return ElementType.opaque("text", "this array holds text; save only arrays of numbers");
        }
        String fix = code.matches("V[12]|f1")
                ? "npy cannot name bfloat16 or float8, so save those as safetensors"
                : "use astype to make it float16 to float64, int8 to int64, uint8 to uint32, or bool";
        return ElementType.ofNumpy(code.equals("?") ? "b1" : code)
                .orElseGet(() ->
                        ElementType.opaque(descr, "Mezzo has no dtype %s; %s".formatted(Origin.quote(descr), fix)));
    }

    private static ByteOrder byteOrder(String descr) {
        if (descr.startsWith("<")) {
            return ByteOrder.LITTLE_ENDIAN;
        }
        return descr.startsWith(">") ? ByteOrder.BIG_ENDIAN : ByteOrder.nativeOrder();
    }

    private static Shape shape(Origin origin, String tuple) throws IOException {
        String body = inside('(', tuple, ')');
        if (!SIZE.matcher(body).replaceAll("").isEmpty()) {
            throw origin.refusal("its shape %s is not made of whole numbers from 0".formatted(Origin.quote(tuple)));
        }
        try {
            return origin.shape(SIZE.matcher(body)
                    .results()
                    .mapToLong(size -> Long.parseLong(size.group(1)))
                    .toArray());
        } catch (NumberFormatException _) {
            throw origin.refusal("its shape %s is too large".formatted(Origin.quote(tuple)));
        }
    }

    /** Reads the elements that follow this header, and hands them on in row-major order. */
    void readElements(Input input, Receiver receiver) throws IOException {
        TensorStream.Source stored = pieces -> RawElements.read(input, type.word(), order, type.words(shape), pieces);
        if (!columnMajor) {
            stored.sendTo(receiver);
            return;
        }
        // One row is scattered over all of a column-major file, so that is read whole.
        // The two words of a complex number stay together, in a last dimension.
        int rank = shape.rank();
        long words = type.words(Shape.of());
        int[] reversed = IntStream.range(0, words == 1 ? rank : rank + 1)
                .map(dim -> dim < rank ? rank - 1 - dim : dim)
                .toArray();
        long[] sizes = Arrays.stream(reversed)
                .mapToLong(dim -> dim < rank ? shape.size(dim) : words)
                .toArray();
        try (var _ = MemoryScope.open()) {
            Tensor whole = new TensorStream(type.word(), Shape.of(sizes), stored).toTensor();
            TensorStream.of(whole.permute(reversed)).forEach(receiver);
        }
    }

    static ByteBuffer encode(Path file, TensorStream tensor) {
        return encode(file, tensor.type(), tensor.shape());
    }

    /** Returns a version 1.0 header, which has room for every shape, for little-endian row-major elements. */
    static ByteBuffer encode(Path file, ElementType type, Shape shape) {
        if (type.numpyCode().isEmpty()) {
            throw new IllegalArgumentException(
                    "%s: NumPy has no %s; use a .safetensors file, or cast to F32".formatted(file, type.name()));
        }
        String sizes = inside('[', shape.toString(), ']') + (shape.rank() == 1 ? "," : "");
        String text = "{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }"
                .formatted(type.bits() == Byte.SIZE ? "|" : "<", type.numpyCode(), sizes);
        int prefix = MAGIC.length() + 4;
        String padded = text + " ".repeat(Math.floorMod(-(prefix + text.length() + 1), ALIGNMENT)) + "\n";
        return ByteBuffer.allocate(prefix + padded.length())
                .order(ByteOrder.LITTLE_ENDIAN)
                .put(MAGIC.getBytes(ISO_8859_1))
                .put(new byte[] {1, 0})
                .putShort((short) padded.length())
                .put(padded.getBytes(ISO_8859_1))
                .flip();
    }
}
