package dev.mezzo.io;

import dev.mezzo.core.Shape;
import dev.mezzo.io.Unpickler.Constant;
import dev.mezzo.io.Unpickler.Dictionary;
import dev.mezzo.io.Unpickler.Sequence;
import java.io.IOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The names that a pickle of PyTorch's tensors has, and the data that each stands for. Every other name is refused. */
final class TorchObjects {
    static final String FIX = "in Python, save only the state_dict(), best with safetensors.torch.save_file";

    /** The memory that some tensors share. Its key tells where its bytes are in the file. */
    record Storage(String key, ElementType type, long count) {
        long byteSize() {
            return count * (type.bits() / Byte.SIZE);
        }
    }

    private enum Known {
        DICTIONARY,
        TENSOR,
        TENSOR_WITH_DTYPE,
        PARAMETER,
        TENSOR_WITH_ATTRIBUTES,
        SIZE,
        /** What a checkpoint may hold beside its tensors. */
        IGNORED
    }

    /** Each line has a type's name in safetensors, in PyTorch, and in the name of its storage's class if it has one. */
    private static final String TYPES = """
            F64 float64 Double
            F32 float32 Float
            F16 float16 Half
            BF16 bfloat16 BFloat16
            I64 int64 Long
            I32 int32 Int
            I16 int16 Short
            I8 int8 Char
            U8 uint8 Byte
            BOOL bool Bool
            C64 complex64 ComplexFloat
            C128 complex128 ComplexDouble
            U16 uint16
            U32 uint32
            U64 uint64
            F8_E4M3 float8_e4m3fn
            F8_E5M2 float8_e5m2
            F8_E4M3FNUZ float8_e4m3fnuz
            F8_E5M2FNUZ float8_e5m2fnuz
            F8_E8M0 float8_e8m0fnu
            """;

    private static final Map<String, Object> NAMES = names();

    /** No file is this large, and sums of many such sizes cannot overflow. */
    private static final long MAX_ELEMENTS = 1L << 38;

    private static final int MAX_RANK = 32;

    private final Origin origin;
    private final Map<String, Storage> storages = new LinkedHashMap<>();
    private long copiedItems;

    TorchObjects(Origin origin) {
        this.origin = origin;
    }

    private static Map<String, Object> names() {
        Map<String, Object> names = new HashMap<>(Map.of(
                "collections.OrderedDict", Known.DICTIONARY,
                "torch._utils._rebuild_tensor", Known.TENSOR,
                "torch._utils._rebuild_tensor_v2", Known.TENSOR,
                "torch._utils._rebuild_tensor_v3", Known.TENSOR_WITH_DTYPE,
                "torch._utils._rebuild_parameter", Known.PARAMETER,
                "torch._utils._rebuild_parameter_with_state", Known.PARAMETER,
                "torch._tensor._rebuild_from_type_v2", Known.TENSOR_WITH_ATTRIBUTES,
                "torch.Size", Known.SIZE,
                "torch.Tensor", Constant.OTHER));
        List.of("torch.device", "collections.Counter", "_codecs.encode", "builtins.set", "__builtin__.set")
                .forEach(name -> names.put(name, Known.IGNORED));
        for (String line : TYPES.lines().toList()) {
            String[] words = line.split(" ", -1);
            ElementType type = ElementType.named(words[0]).orElseThrow();
            names.put("torch." + words[1], type);
            if (words.length > 2) {
                names.put("torch." + words[2] + "Storage", type);
                names.put("torch.cuda." + words[2] + "Storage", type);
            }
        }
        names.put("torch.storage.UntypedStorage", ElementType.named("U8").orElseThrow());
        return Map.copyOf(names);
    }

    /** Returns the storages that have been referred to, by their keys. */
    Map<String, Storage> storages() {
        return Collections.unmodifiableMap(storages);
    }

    Object named(String module, String name) throws IOException {
        Object known = NAMES.get(module + "." + name);
        if (known == null) {
            throw origin.refusal(
                    "its pickle refers to %s, which is no part of a plain tensor, and Mezzo runs no code from a file; %s"
                            .formatted(Origin.quote(module + "." + name), FIX));
        }
        return known;
    }

    /** Returns what a call would make in Python. */
    Object resultOf(Object function, Object tuple) throws IOException {
        List<Object> arguments = as(Sequence.class, tuple).items;
        return switch (as(Known.class, function)) {
            case DICTIONARY -> dictionary(arguments);
            case TENSOR -> tensor(arguments, as(Storage.class, at(arguments, 0)).type, 6);
            case TENSOR_WITH_DTYPE -> tensor(arguments, as(ElementType.class, at(arguments, 6)), 7);
            case PARAMETER -> as(StorageView.class, at(arguments, 0));
            case TENSOR_WITH_ATTRIBUTES -> {
                require(at(arguments, 0) != Known.TENSOR_WITH_ATTRIBUTES, "a tensor that is made of itself");
                yield as(StorageView.class, resultOf(at(arguments, 0), at(arguments, 2)));
            }
            case SIZE -> as(Sequence.class, at(arguments, 0));
            case IGNORED -> Constant.OTHER;
        };
    }

    /** Python 2 passed the items as a list of pairs. */
    private Dictionary dictionary(List<Object> arguments) throws IOException {
        Dictionary dictionary = new Dictionary();
        for (Object pair : arguments.isEmpty() ? List.of() : as(Sequence.class, arguments.getFirst()).items) {
            List<Object> keyAndValue = as(Sequence.class, pair).items;
            require(keyAndValue.size() == 2, "a key without a value");
            require(++copiedItems < Unpickler.MAX_STEPS, "more items than it has room for");
            dictionary.keysAndValues.addAll(keyAndValue);
        }
        return dictionary;
    }

    private StorageView tensor(List<Object> arguments, ElementType type, int flagsAt) throws IOException {
        if (arguments.size() > flagsAt
                && arguments.get(flagsAt) instanceof Dictionary flags
                && !flags.keysAndValues.isEmpty()) {
            throw origin.refusal(
                    "it has a tensor that is lazily negated or conjugated; in Python, call resolve_neg() and resolve_conj() before saving");
        }
        Storage storage = as(Storage.class, at(arguments, 0));
        long offset = size(at(arguments, 1));
        Shape shape = origin.shape(sizes(at(arguments, 2)));
        long[] strides = sizes(at(arguments, 3));
        require(strides.length == shape.rank(), "a tensor whose strides do not match its shape");
        require(shape.numel() <= MAX_ELEMENTS, "a tensor larger than any file");
        StorageView view = new StorageView(storage, type, offset, shape, strides);
        require(view.fitsItsStorage(), "a tensor that reaches beyond its storage");
        return view;
    }

    /** Reads the tuple ('storage', class, key, device, size), which the older format follows with None. */
    Storage storage(Object id) throws IOException {
        List<Object> parts = as(Sequence.class, id).items;
        require("storage".equals(at(parts, 0)), "a reference to something other than a storage");
        require(parts.size() < 6 || parts.get(5) == Constant.NONE, "a storage inside another");
        String key = as(String.class, at(parts, 2));
        require(key.length() <= 100, "a storage with an overlong key");
        Storage storage = new Storage(key, as(ElementType.class, at(parts, 1)), size(at(parts, 4)));
        Storage first = storages.computeIfAbsent(key, _ -> storage);
        require(first.byteSize() == storage.byteSize(), "two sizes for one storage");
        return storage;
    }

    private long[] sizes(Object tuple) throws IOException {
        List<Object> items = as(Sequence.class, tuple).items;
        require(items.size() <= MAX_RANK, "a tensor with more than 32 dimensions");
        long[] sizes = new long[items.size()];
        for (int i = 0; i < sizes.length; i++) {
            sizes[i] = size(items.get(i));
        }
        return sizes;
    }

    private long size(Object number) throws IOException {
        long size = as(Long.class, number);
        require(size >= 0 && size <= MAX_ELEMENTS, "a size that is negative, or larger than any file");
        return size;
    }

    private Object at(List<Object> items, int index) throws IOException {
        require(index < items.size(), "a call with too few arguments");
        return items.get(index);
    }

    <T> T as(Class<T> kind, Object value) throws IOException {
        require(kind.isInstance(value), "a value of the wrong kind");
        return kind.cast(value);
    }

    void require(boolean holds, String otherwise) throws IOException {
        if (!holds) {
            throw damaged(otherwise);
        }
    }

    IOException damaged(String found) {
        return origin.refusal("its pickle has %s, so it is damaged; copy or download the file again".formatted(found));
    }
}
