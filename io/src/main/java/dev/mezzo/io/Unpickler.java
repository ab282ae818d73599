package dev.mezzo.io;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigInteger;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Reads Python's pickles as data. It imports and calls nothing: {@link TorchObjects} says what the few known names stand for.
 * Values are longs, strings, booleans and the classes here. None is ever hashed or compared, so cycles do no harm.
 */
final class Unpickler {
    /** A tensor takes about 40 steps, and a step makes at most one small object. */
    static final int MAX_STEPS = 2_000_000;

    private static final int MAX_BYTES = 32 << 20;
    private static final int MAX_NAME = 200;

    /** The values that are told apart from all others, and whose content matters to nothing. */
    enum Constant {
        NONE,
        OTHER
    }

    /** A list, a tuple or a set. */
    static final class Sequence {
        final List<Object> items;

        Sequence(List<Object> items) {
            this.items = items;
        }
    }

    /** A dictionary, with each key and then its value. */
    static final class Dictionary {
        final List<Object> keysAndValues = new ArrayList<>(0);
    }

    private final Origin origin;
    private final InputStream in;
    private final TorchObjects objects;
    private final List<Object> stack = new ArrayList<>();
    private final Deque<Integer> marks = new ArrayDeque<>();
    private final Map<Long, Object> memo = new HashMap<>();
    private long position;
    private int steps;

    Unpickler(Origin origin, InputStream in, TorchObjects objects) {
        this.origin = origin;
        this.in = in;
        this.objects = objects;
    }

    /** Returns how many bytes have been read. */
    long position() {
        return position;
    }

    /** Reads the next pickle of the stream. The limits hold for all of them together. */
    Object next() throws IOException {
        stack.clear();
        marks.clear();
        memo.clear();
        try {
            for (int code = (int) number(1); code != '.'; code = (int) number(1)) {
                if (++steps > MAX_STEPS) {
                    throw overLimit("%d steps".formatted(MAX_STEPS));
                }
                step(code);
            }
        } catch (EOFException _) {
            throw origin.refusal("truncated: its pickle ends early; copy or download the file again");
        }
        return pop();
    }

    /** The codes are those of Python's pickletools, for the protocols 2 to 5. */
    private void step(int code) throws IOException {
        switch (code) {
            case 0x80 -> number(1); // PROTO
            case 0x95 -> number(8); // FRAME
            case '(' -> marks.push(stack.size());

            case 'N' -> stack.add(Constant.NONE);
            case 0x88, 0x89 -> stack.add(code == 0x88); // NEWTRUE, NEWFALSE
            case 'K' -> stack.add(number(1));
            case 'M' -> stack.add(number(2));
            case 'J' -> stack.add((long) (int) number(4));
            case 0x8a -> stack.add(integer(bytes(number(1)))); // LONG1
            case 'G' -> skip(8); // BINFLOAT
            case 'U', 0x8c -> stack.add(text(number(1))); // SHORT_BINSTRING, SHORT_BINUNICODE
            case 'T', 'X' -> stack.add(text(number(4)));
            case 'C' -> skip(number(1)); // SHORT_BINBYTES
            case 'B' -> skip(number(4));
            case 0x96 -> skip(number(8)); // BYTEARRAY8

            case ')', ']', 0x8f -> stack.add(new Sequence(new ArrayList<>(0))); // an empty tuple, list or set
            case 0x85, 0x86, 0x87 -> stack.add(new Sequence(popLast(code - 0x84))); // TUPLE1 to TUPLE3
            case 't', 0x91 -> stack.add(new Sequence(popToMark())); // TUPLE, FROZENSET
            case '}' -> stack.add(new Dictionary());
            case 'a' -> append(popLast(1));
            case 'e', 0x90 -> append(popToMark()); // APPENDS, ADDITEMS
            case 's' -> setItems(popLast(2));
            case 'u' -> setItems(popToMark());

            case 'q' -> memo.put(number(1), top());
            case 'r' -> memo.put(number(4), top());
            case 0x94 -> memo.put((long) memo.size(), top()); // MEMOIZE
            case 'h' -> recall(number(1));
            case 'j' -> recall(number(4));

            case 'c' -> stack.add(objects.named(line(), line())); // GLOBAL
            case 0x93 -> { // STACK_GLOBAL
                List<Object> parts = popLast(2);
                stack.add(
                        objects.named(objects.as(String.class, parts.get(0)), objects.as(String.class, parts.get(1))));
            }
            case 'R' -> { // REDUCE
                List<Object> call = popLast(2);
                stack.add(objects.resultOf(call.get(0), call.get(1)));
            }
            case 'Q' -> stack.add(objects.storage(pop())); // BINPERSID
            case 'b' -> { // BUILD, which gives a state dict the versions of its modules
                pop();
                objects.as(Dictionary.class, top());
            }
            default ->
                throw origin.refusal(
                        "its pickle has the instruction 0x%02x at byte %d, which no state dict needs; download the file again, or %s"
                                .formatted(code, position - 1, TorchObjects.FIX));
        }
    }

    private void append(List<Object> items) throws IOException {
        objects.as(Sequence.class, top()).items.addAll(items);
    }

    private void setItems(List<Object> keysAndValues) throws IOException {
        objects.require(keysAndValues.size() % 2 == 0, "a key without a value");
        objects.as(Dictionary.class, top()).keysAndValues.addAll(keysAndValues);
    }

    private void recall(long index) throws IOException {
        Object value = memo.get(index);
        if (value == null) {
            throw objects.damaged("a reference to nothing");
        }
        stack.add(value);
    }

    private Object top() throws IOException {
        requireValues(1);
        return stack.getLast();
    }

    private Object pop() throws IOException {
        return popLast(1).getFirst();
    }

    private List<Object> popLast(int count) throws IOException {
        requireValues(count);
        List<Object> last = stack.subList(stack.size() - count, stack.size());
        List<Object> values = new ArrayList<>(last);
        last.clear();
        return values;
    }

    private List<Object> popToMark() throws IOException {
        objects.require(!marks.isEmpty(), "a collection without a start");
        return popLast(stack.size() - marks.pop());
    }

    private void requireValues(int count) throws IOException {
        int floor = marks.isEmpty() ? 0 : marks.getFirst();
        objects.require(stack.size() - floor >= count, "an instruction without its values");
    }

    private static Object integer(byte[] littleEndian) {
        byte[] bigEndian = new byte[littleEndian.length];
        for (int i = 0; i < bigEndian.length; i++) {
            bigEndian[i] = littleEndian[bigEndian.length - 1 - i];
        }
        BigInteger value = bigEndian.length == 0 ? BigInteger.ZERO : new BigInteger(bigEndian);
        return value.bitLength() < Long.SIZE ? (Object) value.longValue() : Constant.OTHER;
    }

    private void skip(long count) throws IOException {
        bytes(count);
        stack.add(Constant.OTHER);
    }

    private String text(long length) throws IOException {
        return new String(bytes(length), UTF_8);
    }

    private String line() throws IOException {
        ByteArrayOutputStream line = new ByteArrayOutputStream();
        for (long next = number(1); next != '\n'; next = number(1)) {
            objects.require(line.size() < MAX_NAME, "a name without an end");
            line.write((int) next);
        }
        return line.toString(UTF_8);
    }

    /** Reads an unsigned little-endian number. */
    private long number(int size) throws IOException {
        claim(size);
        long value = 0;
        for (int i = 0; i < size; i++) {
            long next = in.read();
            if (next < 0) {
                throw new EOFException();
            }
            value |= next << (Byte.SIZE * i);
        }
        return value;
    }

    private byte[] bytes(long count) throws IOException {
        claim(count);
        byte[] bytes = in.readNBytes((int) count);
        if (bytes.length < count) {
            throw new EOFException();
        }
        return bytes;
    }

    private void claim(long count) throws IOException {
        if (count < 0 || count > MAX_BYTES - position) {
            throw overLimit("%d MiB".formatted(MAX_BYTES >> 20));
        }
        position += count;
    }

    private IOException overLimit(String limit) {
        return origin.refusal(
                "its pickle is over the limit of %s, without the tensors' values; download the file again, or %s"
                        .formatted(limit, TorchObjects.FIX));
    }
}
