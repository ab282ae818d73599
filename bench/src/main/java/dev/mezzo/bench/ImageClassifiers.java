package dev.mezzo.bench;

import dev.mezzo.nn.Activation;
import dev.mezzo.nn.AdaptiveAvgPool2d;
import dev.mezzo.nn.BatchNorm;
import dev.mezzo.nn.Conv2d;
import dev.mezzo.nn.Flatten;
import dev.mezzo.nn.Identity;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;

/** The benchmarks' convolutional networks, each for ten classes. */
record ImageClassifiers(Generator random) {
    /** ResNet-18 as it is used on small images, at half its width. */
    Layer resNet() {
        List<Layer> layers = new ArrayList<>(List.of(normalised(3, 32, 3, 1, 1), Activation.relu()));
        int in = 32;
        for (int out : new int[] {32, 32, 64, 64, 128, 128, 256, 256}) {
            int stride = in == out ? 1 : 2;
            Layer branch =
                    new Sequential(normalised(in, out, 3, stride, 1), Activation.relu(), normalised(out, out, 3, 1, 1));
            layers.add(new Residual(branch, in == out ? new Identity() : normalised(in, out, 1, stride, 1)));
            layers.add(Activation.relu());
            in = out;
        }
        return withHead(layers, in);
    }

    /** MobileNetV2. */
    Layer mobileNet() {
        List<Layer> layers = new ArrayList<>(List.of(normalised(3, 32, 3, 2, 1), relu6()));
        int in = 32;
        // Each stage has an expansion, a width, a number of blocks and a stride.
        int[][] stages = {
            {1, 16, 1, 1}, {6, 24, 2, 2}, {6, 32, 3, 2}, {6, 64, 4, 2}, {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}
        };
        for (int[] stage : stages) {
            for (int block = 0; block < stage[2]; block++) {
                Layer branch = bottleneck(in, in * stage[0], stage[1], block == 0 ? stage[3] : 1);
                layers.add(block == 0 ? branch : new Residual(branch, new Identity()));
                in = stage[1];
            }
        }
        layers.addAll(List.of(normalised(in, 1280, 1, 1, 1), relu6()));
        return withHead(layers, 1280);
    }

    private Layer bottleneck(int in, int hidden, int out, int stride) {
        return new Sequential(
                in == hidden ? new Identity() : new Sequential(normalised(in, hidden, 1, 1, 1), relu6()),
                normalised(hidden, hidden, 3, stride, hidden),
                relu6(),
                normalised(hidden, out, 1, 1, 1));
    }

    private Layer normalised(int in, int out, int size, int stride, int groups) {
        ConvOptions options =
                ConvOptions.DEFAULT.withStride(stride).withPadding(size / 2).withGroups(groups);
        return new Sequential(new Conv2d(in, out, size, size, options, false, random), new BatchNorm(out));
    }

    private static Layer relu6() {
        return Activation.of(x -> x.clamp(0.0, 6.0));
    }

    private Layer withHead(List<Layer> body, int width) {
        return new Sequential(
                new Sequential(body), new AdaptiveAvgPool2d(1, 1), new Flatten(), new Linear(width, 10, random));
    }

    private static final class Residual extends Layer {
        private final Layer branch;
        private final Layer shortcut;

        Residual(Layer branch, Layer shortcut) {
            this.branch = child("branch", branch);
            this.shortcut = child("shortcut", shortcut);
        }

        @Override
        protected Tensor compute(Tensor x) {
            return branch.forward(x).add(shortcut.forward(x));
        }
    }
}
