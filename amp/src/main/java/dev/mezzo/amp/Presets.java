package dev.mezzo.amp;

import java.util.HashMap;
import java.util.Map;

/** The lists behind the built-in policies. Another project's operations go by the names that they have here. */
final class Presets {
    private static final String PRODUCTS = "matmul linear conv1d conv2d convTranspose1d convTranspose2d attention";
    private static final String PRODUCTS_AND_EINSUM = PRODUCTS + " einsum";

    /** Lists every operation that a policy has a say over, so that none gets its rule by default. */
    static final Map<String, Rule> STANDARD =
            rules(Map.of(Rule.ALWAYS, PRODUCTS_AND_EINSUM, Rule.FOLLOW, """
            add sub mul neg abs maximum minimum max min topk sort clamp where maskedFill tril triu
            relu leakyRelu elu gelu geluTanh silu softplus tanh sigmoid dropout rotary
            maxPool2d avgPool2d adaptiveAvgPool2d cat stack pad indexSelect embedding gather maskedSelect
            resizeNearest resizeBilinear maxPool1d avgPool1d adaptiveAvgPool1d padReflect padReplicate
            index roll repeatInterleave diag
            batchNorm groupNorm instanceNorm
            """, Rule.NEVER, """
            arange linspace oneHot div floorDiv remainder pow sqrt rsqrt exp expm1 log log1p sin cos erf sign floor ceil round
            sum mean variance std norm normalize logsumexp cumsum scatterAdd argmax argmin argsort nonzero all any
            softmax logSoftmax layerNorm rmsNorm crossEntropy binaryCrossEntropyWithLogits mseLoss huberLoss l1Loss klDiv
            tan atan2 prod cumprod indexPut
            eq ne lt le gt ge logicalAnd logicalOr logicalXor logicalNot isNaN isFinite
            addInPlace subInPlace mulInPlace divInPlace clampInPlace copyInPlace fillInPlace
            """));

    /** PyTorch 2.14's AutocastCPU registrations. Its "promote" list is what unlisted operations do here. */
    static final Map<String, Rule> PYTORCH_CPU = rules(Map.of(Rule.ALWAYS, PRODUCTS_AND_EINSUM, Rule.FP32, """
            crossEntropy binaryCrossEntropyWithLogits mseLoss huberLoss l1Loss klDiv prod padReflect padReplicate
            """));

    /** PyTorch 2.14's ATen/autocast_mode.h. There, cross entropy is log_softmax and then nll_loss, and normalize divides by a norm. */
    static final Map<String, Rule> PYTORCH_CUDA = rules(Map.of(Rule.ALWAYS, PRODUCTS_AND_EINSUM, Rule.FP32, """
            exp expm1 log log1p rsqrt pow softplus layerNorm rmsNorm softmax logSoftmax sum cumsum norm logsumexp
            normalize crossEntropy binaryCrossEntropyWithLogits mseLoss huberLoss l1Loss klDiv
            tan prod cumprod groupNorm resizeNearest resizeBilinear
            """));

    /** The TMixedPrecisionPolicy attributes under TVM's src/relax/op. An operator without one is kNever. */
    static final Map<String, Rule> TVM_RELAX = rules(Map.of(Rule.ALWAYS, PRODUCTS, Rule.FOLLOW, """
            add sub mul div floorDiv remainder pow rotary maximum minimum eq ne lt le gt ge logicalAnd logicalOr logicalXor logicalNot
            neg abs sign floor ceil round sqrt rsqrt exp log sin cos tanh sigmoid erf isNaN isFinite
            relu gelu geluTanh silu layerNorm rmsNorm dropout maxPool2d avgPool2d adaptiveAvgPool2d cat stack arange
            tan atan2 groupNorm instanceNorm resizeNearest resizeBilinear maxPool1d avgPool1d adaptiveAvgPool1d
            """));

    private Presets() {}

    private static Map<String, Rule> rules(Map<Rule, String> lists) {
        Map<String, Rule> rules = new HashMap<>();
        lists.forEach((rule, names) -> {
            for (String name : names.strip().split("\\s+", -1)) {
                if (rules.put(name, rule) != null) {
                    throw new IllegalStateException(name + " is listed twice");
                }
            }
        });
        return Map.copyOf(rules);
    }
}
