package dev.mezzo.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mezzo.core.DType;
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
record NpyHeader(DType dtype, Shape shape, ByteOrder order, boolean columnMajor) {
    static final String MAGIC = "\u0093NUMPY";

    private static final int MAX_BYTES = 1 << 20;
    private static final int ALIGNMENT = 64;
    private static final Map<String, DType> DTYPES = Map.of(
            "f8",
            DType.F64,
            "f4",
            DType.F32,
            "f2",
            DType.F16,
            "i8",
            DType.I64,
            "i4",
            DType.I32,
            "i2",
            DType.I16,
            "i1",
            DType.I8,
            "u1",
            DType.U8,
            "b1",
            DType.BOOL);

    // Python 2 wrote u before some strings and L after some numbers.
    private static final Pattern ITEM = Pattern.compile(
            "\\G\\s*+u?['\"](\\w++)['\"]\\s*+:\\s*+(?:u?['\"]([^'\"]*+)['\"]|(True|False|\\([^)]*+\\)))\\s*+(?:,|$)");
    private static final Pattern SIZE = Pattern.compile("\\G\\s*+(\\d++)L?\\s*+(?:,|$)");
    private static final Pattern RECORDS = Pattern.compile("descr['\"]\\s*+:\\s*+\\[");

    /** Reads the header of an array that should take {@code size} bytes in all. */
    static NpyHeader read(Origin origin, Input input, long size) throws IOException {
        if (!ISO_8859_1.decode(input.next(MAGIC.length())).toString().equals(MAGIC)) {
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
        long needed = input.position() + header.shape.numel() * header.dtype.byteSize();
        if (needed > size) {
            throw origin.truncated(needed, size);
        }
        if (needed < size) {
            throw origin.refusal("%d bytes follow the array; if they are more arrays, save them with numpy.savez"
                    .formatted(size - needed));
        }
        return header;
    }

    private static NpyHeader parse(Origin origin, String text) throws IOException {
        if (RECORDS.matcher(text).find()) {
            throw origin.refusal("this is a structured array; save each of its fields as an array of numbers");
        }
        String body = inside('{', text, '}');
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
        return new NpyHeader(dtype(origin, descr), shape(origin, shape), byteOrder(descr), order.equals("True"));
    }

    private static String inside(char open, String text, char close) {
        boolean enclosed = text.length() >= 2 && text.charAt(0) == open && text.charAt(text.length() - 1) == close;
        return enclosed ? text.substring(1, text.length() - 1).strip() : "";
    }

    private static DType dtype(Origin origin, String descr) throws IOException {
        String code = descr.replaceFirst("^[<>|=]", "");
        if (code.startsWith("O")) {
            throw origin.refusal("this array holds pickled Python objects. Loading them can run code, so Mezzo never"
                    + " does; save an array of numbers");
        }
        DType dtype = DTYPES.get(code.equals("?") ? "b1" : code);
        if (dtype == null) {
            String fix = code.matches("V[12]|f1")
                    ? "npy cannot name bfloat16 or float8, so save those as safetensors"
                    : "use astype to make it float16 to float64, int8 to int64, uint8 or bool";
            throw origin.refusal("Mezzo has no dtype %s; %s".formatted(Origin.quote(descr), fix));
        }
        return dtype;
    }

    private static ByteOrder byteOrder(String descr) {
        return switch (descr.charAt(0)) {
            case '<' -> ByteOrder.LITTLE_ENDIAN;
            case '>' -> ByteOrder.BIG_ENDIAN;
            default -> ByteOrder.nativeOrder();
        };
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
        TensorStream.Source stored = pieces -> Elements.read(input, dtype, order, shape.numel(), pieces);
        if (!columnMajor) {
            stored.sendTo(receiver);
            return;
        }
        // One row is scattered over all of a column-major file, so that is read whole.
        int[] reversed = IntStream.range(0, shape.rank())
                .map(dim -> shape.rank() - 1 - dim)
                .toArray();
        Shape storedShape =
                Shape.of(Arrays.stream(reversed).mapToLong(shape::size).toArray());
        try (var _ = MemoryScope.open()) {
            Tensor whole = new TensorStream(dtype, storedShape, stored).toTensor();
            TensorStream.of(whole.permute(reversed)).forEach(receiver);
        }
    }

    /** Returns a version 1.0 header, which has room for every shape, for little-endian row-major elements. */
    static ByteBuffer encode(Path file, TensorStream tensor) {
        DType dtype = tensor.dtype();
        String code = DTYPES.keySet().stream()
                .filter(key -> DTYPES.get(key) == dtype)
                .findAny()
                .orElseThrow(() -> new IllegalArgumentException(
                        "%s: NumPy has no %s; use a .safetensors file, or cast to F32".formatted(file, dtype)));
        String sizes =
                inside('[', tensor.shape().toString(), ']') + (tensor.shape().rank() == 1 ? "," : "");
        String text = "{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }"
                .formatted(dtype.byteSize() == 1 ? "|" : "<", code, sizes);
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
