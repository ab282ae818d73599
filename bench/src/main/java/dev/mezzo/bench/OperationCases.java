package dev.mezzo.bench;

import static dev.mezzo.bench.Operands.CHANNELS;
import static dev.mezzo.bench.Operands.SIDE;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.PoolOptions;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;

/**
 * The {@code op/*} family: every operation, alone. A name starts with the operation's own, and
 * {@code pytorch/operations.py} has the same table.
 */
final class OperationCases {
    private static final ConvOptions PADDED = ConvOptions.DEFAULT.withPadding(1);

    private final List<Case> cases = new ArrayList<>();

    private OperationCases() {}

    static List<Case> cases() {
        OperationCases table = new OperationCases();
        table.pointwise();
        table.reductions();
        table.movements();
        table.factories();
        table.otherDtypes();
        table.layers();
        return table.cases;
    }

    private void pointwise() {
        learning("neg", v -> v.x.neg());
        learning("abs", v -> v.x.abs());
        learning("sign", v -> v.x.sign());
        learning("floor", v -> v.x.floor());
        learning("ceil", v -> v.x.ceil());
        learning("round", v -> v.x.round());
        learning("exp", v -> v.x.exp());
        learning("expm1", v -> v.x.expm1());
        learning("sin", v -> v.x.sin());
        learning("cos", v -> v.x.cos());
        learning("tan", v -> v.x.tan());
        learning("tanh", v -> v.x.tanh());
        learning("sigmoid", v -> v.x.sigmoid());
        learning("erf", v -> v.x.erf());
        learning("relu", v -> v.x.relu());
        learning("sqrt", v -> v.positive.sqrt());
        learning("rsqrt", v -> v.positive.rsqrt());
        learning("log", v -> v.positive.log());
        learning("log1p", v -> v.positive.log1p());
        learning("gelu", v -> v.x.gelu());
        learning("geluTanh", v -> v.x.geluTanh());
        learning("silu", v -> v.x.silu());
        learning("leakyRelu", v -> v.x.leakyRelu(0.1));
        learning("elu", v -> v.x.elu(1));
        learning("softplus", v -> v.x.softplus());
        learning("add", v -> v.x.add(v.y));
        learning("add-number", v -> v.x.add(1.5));
        learning("sub", v -> v.x.sub(v.y));
        learning("sub-number", v -> v.x.sub(1.5));
        learning("mul", v -> v.x.mul(v.y));
        learning("mul-number", v -> v.x.mul(1.5));
        learning("div", v -> v.x.div(v.y));
        learning("div-number", v -> v.x.div(1.5));
        learning("add-row", v -> v.x.add(v.row));
        learning("mul-column", v -> v.x.mul(v.column));
        learning("add-crossed", v -> v.x.add(v.y.transpose(0, 1)));
        learning("add-stepped", v -> v.x.slice(1, 0, SIDE, 2).add(v.y.slice(1, 1, SIDE, 2)));
        learning("add-short-rows", v -> v.narrow.add(v.row.slice(0, 0, 4)));
        learning("mul-outer", v -> v.column.mul(v.row));
        learning("mul-channels", v -> v.images.mul(v.channels.reshape(-1, 1, 1)));
        plain("floorDiv", v -> v.x.floorDiv(v.y));
        learning("remainder", v -> v.x.remainder(v.y));
        learning("pow", v -> v.positive.pow(v.y));
        learning("pow-square", v -> v.positive.pow(2));
        learning("pow-cube", v -> v.positive.pow(3));
        learning("pow-root", v -> v.positive.pow(0.5));
        learning("pow-inverse", v -> v.positive.pow(-1));
        learning("pow-fraction", v -> v.positive.pow(1.7));
        learning("atan2", v -> v.x.atan2(v.y));
        learning("maximum", v -> v.x.maximum(v.y));
        learning("minimum", v -> v.x.minimum(v.y));
        learning("clamp", v -> v.x.clamp(-0.5, 0.5));
        learning("where", v -> Tensor.where(v.mask, v.x, v.y));
        learning("maskedFill", v -> v.x.maskedFill(v.mask, 0.5));
        learning("tril", v -> v.x.tril(0));
        learning("triu", v -> v.x.triu(0));
        plain("eq", v -> v.x.eq(v.y));
        plain("ne", v -> v.x.ne(v.y));
        plain("lt", v -> v.x.lt(v.y));
        plain("le", v -> v.x.le(v.y));
        plain("gt", v -> v.x.gt(v.y));
        plain("ge", v -> v.x.ge(v.y));
        plain("gt-number", v -> v.x.gt(0.5));
        plain("isNaN", v -> v.x.isNaN());
        plain("isFinite", v -> v.x.isFinite());
        plain("addInPlace", v -> v.x.addInPlace(v.y));
        plain("addInPlace-scaled", v -> v.x.addInPlace(v.y, 0.5));
        plain("subInPlace", v -> v.x.subInPlace(v.row));
        plain("mulInPlace", v -> v.x.mulInPlace(-1.0));
        plain("divInPlace", v -> v.x.divInPlace(-1.0));
        plain("clampInPlace", v -> v.x.clampInPlace(-0.5, 0.5));
        plain("fillInPlace", v -> v.x.fillInPlace(0.5));
        plain("copyInPlace", v -> v.x.copyInPlace(v.y));
    }

    private void reductions() {
        learning("sum", v -> v.x.sum());
        learning("sum-rows", v -> v.x.sum(1));
        learning("sum-columns", v -> v.x.sum(0));
        learning("mean", v -> v.x.mean());
        learning("mean-rows", v -> v.x.mean(1));
        learning("mean-columns", v -> v.x.mean(0));
        learning("max", v -> v.x.max());
        learning("max-rows", v -> v.x.max(1));
        learning("max-columns", v -> v.x.max(0));
        learning("variance", v -> v.x.variance());
        learning("variance-rows", v -> v.x.variance(1));
        learning("variance-columns", v -> v.x.variance(0));
        learning("sum-short-rows", v -> v.narrow.sum(1));
        learning("sum-few-columns", v -> v.narrow.sum(0));
        learning("max-short-rows", v -> v.narrow.max(1));
        learning("max-few-columns", v -> v.narrow.max(0));
        learning("mean-channels", v -> v.images.mean(0, 2, 3));
        learning("min", v -> v.x.min(1));
        learning("std", v -> v.x.std(1));
        learning("norm", v -> v.x.norm());
        learning("norm-1", v -> v.x.norm(1, 1));
        learning("norm-2", v -> v.x.norm(2, 1));
        learning("norm-3", v -> v.x.norm(3, 1));
        learning("normalize", v -> v.x.normalize(1));
        learning("logsumexp", v -> v.x.logsumexp(1));
        learning("prod", v -> v.x.prod(1));
        learning("cumprod", v -> v.x.cumprod(1));
        learning("cumsum", v -> v.x.cumsum(1));
        learning("cumsum-columns", v -> v.x.cumsum(0));
        plain("argmax", v -> v.x.argmax(1));
        plain("argmax-columns", v -> v.x.argmax(0));
        plain("argmin", v -> v.x.argmin());
        learning("topk", v -> v.x.topk(10, 1).values());
        learning("sort", v -> v.x.sort(1).values());
        plain("argsort", v -> v.x.argsort(1));
    }

    private void movements() {
        learning("copy", v -> v.x.copy());
        learning("contiguous", v -> v.images.permute(0, 2, 3, 1).contiguous());
        learning("contiguous-heads", v -> v.heads.transpose(1, 2).contiguous());
        learning("to", v -> v.x.to(DType.F16));
        learning("toCopy", v -> v.x.toCopy(DType.F64));
        plain("to-i32", v -> v.x.to(DType.I32));
        plain("to-bool", v -> v.x.to(DType.BOOL));
        learning("reshape", v -> v.x.transpose(0, 1).reshape(-1));
        learning("permute", v -> v.images.permute(1, 0, 3, 2));
        learning("slice", v -> v.x.slice(1, 3, 200));
        learning("expand", v -> v.row.expand(SIDE, -1));
        plain("detach", v -> v.x.detach());
        learning("split", v -> v.x.split(128, 1).getFirst());
        learning("unbind", v -> v.images.unbind(0).getFirst());
        learning("cat", v -> Tensor.cat(List.of(v.x, v.y), 1));
        learning("stack", v -> Tensor.stack(List.of(v.x, v.y), 0));
        learning("stack-last", v -> Tensor.stack(List.of(v.x, v.y), 2));
        learning("pad", v -> v.images.pad(1, 1, 1, 1));
        learning("repeat", v -> v.x.repeat(2, 2));
        learning("flip", v -> v.x.flip(1));
        learning("flip-rows", v -> v.x.flip(0));
        learning("indexSelect", v -> v.x.indexSelect(0, v.labels));
        learning("indexSelect-last", v -> v.x.indexSelect(1, v.labels));
        learning("embedding", v -> v.labels.embedding(v.x));
        learning("gather", v -> v.x.gather(1, v.indices));
        learning("gather-first", v -> v.x.gather(0, v.indices));
        learning("scatterAdd", v -> v.x.scatterAdd(1, v.indices, v.y));
        learning("padReflect", v -> v.images.padReflect(1, 1, 1, 1));
        learning("padReplicate", v -> v.images.padReplicate(1, 1, 1, 1));
        learning("index", v -> v.x.index("{}, 1::2", v.labels));
        learning("indexPut", v -> v.x.indexPut(v.y, "{}", v.labels));
        learning("roll", v -> v.x.roll(3, 1));
        learning("repeatInterleave", v -> v.x.repeatInterleave(2, 0));
        learning("diag", v -> v.row.diag());
        learning("maskedSelect", v -> v.x.maskedSelect(v.mask));
    }

    private void factories() {
        making("zeros", v -> Tensor.zeros(v.dtype, SIDE, SIDE));
        making("ones", v -> Tensor.ones(v.dtype, SIDE, SIDE));
        making("eye", v -> Tensor.eye(SIDE, v.dtype));
        making("arange", v -> Tensor.arange(0, SIDE * SIDE, 1, v.dtype));
        making("linspace", v -> Tensor.linspace(0, 1, SIDE * SIDE, v.dtype));
        making("to-from-bool", v -> v.bool.to(v.dtype));
        making("to-from-u8", v -> v.u8.to(v.dtype));
        making("to-from-i32", v -> v.i32.to(v.dtype));
        making("to-from-i64", v -> v.i64.to(v.dtype));
        making("to-from-f64", v -> v.f64.to(v.dtype));
        typed("rand/f32", v -> v.random.rand(SIDE, SIDE));
        typed("randn/f32", v -> v.random.randn(SIDE, SIDE));
        typed("randint/i64", v -> v.random.randint(0, 1000, SIDE, SIDE));
        typed("bernoulli/bool", v -> v.random.bernoulli(0.3, SIDE, SIDE));
        typed("randperm/i64", v -> v.random.randperm(SIDE * SIDE));
        typed("multinomial/f32", v -> v.random.multinomial(v.positive));
        typed("arange/i64", _ -> Tensor.arange(SIDE * SIDE));
        typed("oneHot/i64", v -> v.labels.oneHot(SIDE));
    }

    private void otherDtypes() {
        typed("logicalNot/bool", v -> v.bool.logicalNot());
        typed("logicalAnd/bool", v -> v.bool.logicalAnd(v.mask));
        typed("logicalOr/bool", v -> v.bool.logicalOr(v.mask));
        typed("logicalXor/bool", v -> v.bool.logicalXor(v.mask));
        typed("all/bool", v -> v.bool.all(1));
        typed("any/bool", v -> v.bool.any(0));
        typed("sum/bool", v -> v.bool.sum());
        typed("nonzero/bool", v -> v.bool.nonzero());
        typed("add/u8", v -> v.u8.add(v.u8));
        typed("mul/u8", v -> v.u8.mul(3));
        typed("toFloatArray/f32", v -> Tensor.scalar(v.x.toFloatArray()[0]));
        typed("add/i32", v -> v.i32.add(v.i32));
        typed("mul/i32", v -> v.i32.mul(3));
        typed("gt/i32", v -> v.i32.gt(1));
        typed("sum/i32", v -> v.i32.sum(1));
        typed("max/i32", v -> v.i32.max(0));
        typed("add/i64", v -> v.i64.add(v.i64));
        typed("mul/i64", v -> v.i64.mul(3));
        typed("gt/i64", v -> v.i64.gt(1));
        typed("sum/i64", v -> v.i64.sum(1));
        typed("max/i64", v -> v.i64.max(0));
        typed("add/f64", v -> v.f64.add(v.f64));
        typed("mul/f64", v -> v.f64.mul(3));
        typed("gt/f64", v -> v.f64.gt(1));
        typed("sum/f64", v -> v.f64.sum(1));
        typed("max/f64", v -> v.f64.max(0));
        typed("remainder/i64", v -> v.i64.remainder(7));
        typed("cumsum/i64", v -> v.i64.cumsum(1));
        typed("to/i64", v -> v.i64.to(DType.I32));
        typed("to/u8", v -> v.u8.to(DType.I64));
        typed("exp/f64", v -> v.f64.exp());
        typed("log/f64", v -> v.f64.abs().log());
        typed("softmax/f64", v -> v.f64.softmax(1));
        typed("matmul/f64", v -> v.f64.slice(0, 0, 128).matmul(v.f64));
    }

    private void layers() {
        learning("matmul", v -> v.x.slice(0, 0, 64).matmul(v.y));
        learning("matmul-vector", v -> v.x.matmul(v.row));
        learning("matmul-row", v -> v.row.matmul(v.x));
        learning("matmul-dot", v -> v.x.flatten().matmul(v.y.flatten()));
        learning("matmul-small", v -> v.narrow.reshape(-1, 4, 4).matmul(v.narrow.reshape(-1, 4, 4)));
        learning("linear-4-rows", v -> v.x.slice(0, 0, 4).linear(v.y, v.row));
        learning("linear-10-outputs", v -> v.x.linear(v.y.slice(0, 0, 10), null));
        learning("conv2d", v -> v.images.conv2d(v.filters, null, PADDED));
        learning("conv2d-depthwise", v -> v.images.conv2d(v.filters.slice(1, 0, 1), null, PADDED.withGroups(CHANNELS)));
        learning("conv1d", v -> v.images.flatten(2, 3).conv1d(v.filters.select(2, 0), null, PADDED));
        learning("maxPool2d", v -> v.images.maxPool2d(PoolOptions.window(2)));
        learning(
                "maxPool2d-overlapping",
                v -> v.images.maxPool2d(PoolOptions.window(3).withStride(2).withPadding(1)));
        learning("avgPool2d", v -> v.images.avgPool2d(PoolOptions.window(2)));
        learning("adaptiveAvgPool2d", v -> v.images.adaptiveAvgPool2d(1, 1));
        learning("softmax", v -> v.x.softmax(1));
        learning("logSoftmax", v -> v.x.logSoftmax(1));
        learning("softmax-columns", v -> v.x.softmax(0));
        learning("softmax-short-rows", v -> v.narrow.softmax(1));
        learning("layerNorm", v -> v.x.layerNorm(v.row, v.row, 1e-5));
        learning("rmsNorm", v -> v.x.rmsNorm(v.row, 1e-5));
        learning("batchNorm", v -> v.images.batchNorm(null, null, v.channels, v.channels, true, 0.1, 1e-5));
        plain(
                "batchNorm-evaluating",
                v -> v.images.batchNorm(v.channels, v.channels, v.channels, v.channels, false, 0.1, 1e-5));
        learning("groupNorm", v -> v.images.groupNorm(8, v.channels, v.channels, 1e-5));
        learning("instanceNorm", v -> v.images.instanceNorm(v.channels, v.channels, 1e-5));
        learning("resizeNearest", v -> v.images.resizeNearest(64, 64));
        learning("resizeBilinear", v -> v.images.resizeBilinear(64, 64, false));
        learning(
                "convTranspose2d",
                v -> v.images.convTranspose2d(
                        v.filters, null, PADDED.withStride(2).withOutputPadding(1)));
        learning(
                "convTranspose1d",
                v -> v.images
                        .flatten(2, 3)
                        .convTranspose1d(
                                v.filters.select(2, 0),
                                null,
                                PADDED.withStride(2).withOutputPadding(1)));
        learning("maxPool1d", v -> v.images.flatten(2, 3).maxPool1d(PoolOptions.window(2)));
        learning("avgPool1d", v -> v.images.flatten(2, 3).avgPool1d(PoolOptions.window(2)));
        learning("adaptiveAvgPool1d", v -> v.images.flatten(2, 3).adaptiveAvgPool1d(16));
        learning("einsum", v -> Tensor.einsum("bhqd,bhkd->bhqk", v.heads, v.heads));
        learning("l1Loss", v -> v.x.l1Loss(v.y.detach()));
        learning("klDiv", v -> v.x.klDiv(v.positive.detach(), Reduction.SUM));
        learning("dropout", v -> v.x.dropout(0.1, v.random));
        learning("rotary", v -> v.heads.rotary(v.angles, v.angles));
        learning("attention", v -> v.heads.attention(v.heads, v.heads, AttentionOptions.CAUSAL));
        learning(
                "attention-masked",
                v -> v.heads.attention(
                        v.heads,
                        v.heads,
                        AttentionOptions.FULL.withMask(v.mask.slice(0, 0, 128).slice(1, 0, 128))));
        learning(
                "attention-dropout",
                v -> v.heads.attention(v.heads, v.heads, AttentionOptions.FULL.withDropout(0.1, v.random)));
        learning(
                "attention-grouped",
                v -> v.heads.attention(
                        v.heads.slice(1, 0, 2), v.heads.slice(1, 2, 4), AttentionOptions.CAUSAL.withGroupedHeads()));
        learning("attention-one-query", v -> v.heads.slice(2, 0, 1).attention(v.heads, v.heads, AttentionOptions.FULL));
        learning("crossEntropy", v -> v.x.crossEntropy(v.labels));
        learning(
                "crossEntropy-weighted",
                v -> v.x.crossEntropy(v.labels, v.row.detach().abs(), -100, 0, Reduction.MEAN));
        learning("binaryCrossEntropyWithLogits", v -> v.x.binaryCrossEntropyWithLogits(v.positive.detach()));
        learning("crossEntropy-soft", v -> v.x.crossEntropy(v.positive.detach()));
        learning("mseLoss", v -> v.x.mseLoss(v.y.detach()));
        learning("huberLoss", v -> v.x.huberLoss(v.y.detach()));
    }

    private void learning(String name, Function<Operands, Tensor> operation) {
        inBothDtypes(name, operation, Operands.Form.values());
    }

    /** For an operation without a gradient. */
    private void plain(String name, Function<Operands, Tensor> operation) {
        inBothDtypes(name, operation, Operands.Form.CONTIGUOUS, Operands.Form.TRANSPOSED);
    }

    /** For an operation that takes no floats, and gives them. */
    private void making(String name, Function<Operands, Tensor> operation) {
        inBothDtypes(name, operation, Operands.Form.CONTIGUOUS);
    }

    /** For an operation whose name ends in the one dtype that it is timed in. */
    private void typed(String name, Function<Operands, Tensor> operation) {
        add(name, DType.F32, Operands.Form.CONTIGUOUS, operation);
    }

    private void inBothDtypes(String name, Function<Operands, Tensor> operation, Operands.Form... forms) {
        for (String dtype : List.of("f32", "bf16")) {
            for (Operands.Form form : forms) {
                add(name + "/" + dtype, DType.parse(dtype), form, operation);
            }
        }
    }

    private void add(String name, DType dtype, Operands.Form form, Function<Operands, Tensor> operation) {
        cases.add(new Case(
                "op/%s/%s".formatted(name, form.name().toLowerCase(Locale.ROOT)), SIDE * SIDE / 1e9, "Gelem/s", () -> {
                    Operands operands = new Operands(dtype, form);
                    return Cases.repeating(() -> operation.apply(operands), operands.learned());
                }));
    }
}
