package dev.mezzo.bench;

import java.awt.Color;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.function.ToDoubleFunction;
import org.jfree.chart.ChartFactory;
import org.jfree.chart.ChartUtils;
import org.jfree.chart.JFreeChart;
import org.jfree.chart.plot.CategoryPlot;
import org.jfree.chart.plot.PlotOrientation;
import org.jfree.chart.plot.ValueMarker;
import org.jfree.chart.renderer.category.BarRenderer;
import org.jfree.chart.renderer.category.StandardBarPainter;
import org.jfree.data.category.DefaultCategoryDataset;

/** The ratios by group of cases, as a table and as a plot. */
final class Summary {
    static final String PYTORCH = "PyTorch";
    static final String ONNX = "ONNX Runtime";
    private static final String ELEMENTWISE = "add|exp|tanh|gelu|sum|softmax|layernorm";

    private static final List<Group> GROUPS = List.of(
            new Group("casts", "cast/.*", PYTORCH, Measurement::overPyTorch),
            new Group(
                    ELEMENTWISE.replace("|", ", "),
                    "(%s)/.*".formatted(ELEMENTWISE),
                    PYTORCH,
                    Measurement::overPyTorch),
            new Group("alloc/*/32M", "alloc/.*/32M", PYTORCH, Measurement::overPyTorch),
            new Group("alloc/add/16", "alloc/add/16", PYTORCH, Measurement::overPyTorch),
            new Group("f32 products from 256 up", "matmul/f32/(?!64$).*", "fastest peer", Measurement::overFastestPeer),
            new Group("f32 steps", "step/.*/f32", PYTORCH, Measurement::overPyTorch),
            new Group("half steps", "step/.*/b?f16", PYTORCH, Measurement::overPyTorch),
            new Group("half products", "matmul/b?f16/.*", "own f32", Measurement::overBaseline),
            new Group("half steps", "step/.*/b?f16", "own f32", Measurement::overBaseline),
            new Group("casts and add at 32M", "(cast|add)/.*/32M", "memory copy", Measurement::overBaseline),
            new Group("products at 1024", "threads/.*", "one thread", Measurement::overBaseline),
            new Group("steps at ten times the size", "tenfold/.*", "their arithmetic", Measurement::overBaseline),
            new Group("op/*", "op/.*", PYTORCH, Measurement::overPyTorch),
            new Group("op/*, contiguous", "op/.*/contiguous", PYTORCH, Measurement::overPyTorch),
            new Group("op/*, transposed", "op/.*/transposed", PYTORCH, Measurement::overPyTorch),
            new Group("op/*, with backward", "op/.*/backward", PYTORCH, Measurement::overPyTorch),
            new Group("conv/f32/*", "conv/f32/.*", PYTORCH, Measurement::overPyTorch),
            new Group("conv/bf16/*", "conv/bf16/.*", PYTORCH, Measurement::overPyTorch),
            new Group("depthwise/*", "depthwise/.*", PYTORCH, Measurement::overPyTorch),
            new Group("attention/*", "attention/.*", PYTORCH, Measurement::overPyTorch),
            new Group("minilm/*", "minilm/.*", "transformers", Measurement::overPyTorch),
            new Group("minilm/*", "minilm/.*", ONNX, measurement -> measurement.over(ONNX)),
            new Group("decoding", ".*/decode", "llama.cpp", measurement -> measurement.over("llama.cpp")),
            new Group("reading a prompt", ".*/prefill", "llama.cpp", measurement -> measurement.over("llama.cpp")),
            new Group("int8 products", "(matmul|step)/(.*/)?int8.*", "own f32", Measurement::overBaseline),
            new Group("auto/*", "auto/.*", "Java back end", Measurement::overBaseline),
            new Group("fused/*/f32/16M", "fused/.*/f32/16M", "unfused", Measurement::overBaseline),
            new Group("fused/*/bf16/16M", "fused/.*/bf16/16M", "unfused", Measurement::overBaseline),
            new Group("fused/*/16M/backward", "fused/.*/backward", "unfused", Measurement::overBaseline),
            new Group("fused/*/64K", "fused/.*/64K", "unfused", Measurement::overBaseline),
            new Group("fused/*/16", "fused/.*/16", "unfused", Measurement::overBaseline),
            new Group("fused/gelu/*/built-in", "fused/.*/built-in", "geluTanh", Measurement::overBaseline));

    private record Group(String label, String pattern, String against, ToDoubleFunction<Measurement> ratio) {}

    private final List<Measurement> measurements;

    Summary(List<Measurement> measurements) {
        this.measurements = measurements;
    }

    private DoubleSummaryStatistics logarithms(String pattern, ToDoubleFunction<Measurement> ratio) {
        return measurements.stream()
                .filter(measurement -> measurement.subject().name().matches(pattern))
                .mapToDouble(ratio)
                .filter(Double::isFinite)
                .map(Math::log)
                .summaryStatistics();
    }

    private String worst(Group group) {
        return measurements.stream()
                .filter(measurement -> measurement.subject().name().matches(group.pattern))
                .min(Comparator.comparingDouble(group.ratio))
                .orElseThrow()
                .subject()
                .name();
    }

    String table() {
        StringBuilder rows = new StringBuilder();
        for (Group group : GROUPS) {
            DoubleSummaryStatistics logarithms = logarithms(group.pattern, group.ratio);
            if (logarithms.getCount() > 0) {
                rows.append(String.format(
                        Locale.ROOT,
                        "| %s | %s | %.2f | %.2f | %s |%n",
                        group.label,
                        group.against,
                        Math.exp(logarithms.getAverage()),
                        Math.exp(logarithms.getMin()),
                        worst(group)));
            }
        }
        return rows.isEmpty()
                ? ""
                : "\n| Cases | Against | Geometric mean | Lowest | In the case |\n|---|---|---|---|---|\n" + rows;
    }

    /** Leaves out half-precision products, where PyTorch is 40 times slower on some CPUs and would dwarf the rest. */
    void plot(Path file, int threads) throws IOException {
        DefaultCategoryDataset data = new DefaultCategoryDataset();
        for (String family :
                ("cast|" + ELEMENTWISE + "|alloc|matmul/f32|conv/f32|attention|op|step/.*/f32").split("\\|", -1)) {
            DoubleSummaryStatistics logarithms = logarithms(family + "(/.*)?", Measurement::overPyTorch);
            if (logarithms.getCount() > 0) {
                data.addValue(Math.exp(logarithms.getAverage()), "geometric mean", family.replace(".*", "*"));
                data.addValue(Math.exp(logarithms.getMin()), "lowest case", family.replace(".*", "*"));
            }
        }
        JFreeChart chart = ChartFactory.createBarChart(
                "Mezzo's rate over PyTorch's, threads: " + threads,
                "",
                "",
                data,
                PlotOrientation.HORIZONTAL,
                true,
                false,
                false);
        CategoryPlot plot = chart.getCategoryPlot();
        plot.setBackgroundPaint(Color.WHITE);
        plot.setRangeGridlinePaint(Color.LIGHT_GRAY);
        plot.addRangeMarker(new ValueMarker(1, Color.BLACK, plot.getOutlineStroke()));
        BarRenderer bars = (BarRenderer) plot.getRenderer();
        bars.setBarPainter(new StandardBarPainter());
        bars.setItemMargin(0);
        bars.setSeriesPaint(0, new Color(0x2B6CB0));
        bars.setSeriesPaint(1, new Color(0xA9C7E8));
        ChartUtils.saveChartAsPNG(file.toFile(), chart, 800, 520);
    }
}
