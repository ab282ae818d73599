package dev.mezzo.bench;

import java.awt.Color;
import java.io.IOException;
import java.nio.file.Path;
import java.util.DoubleSummaryStatistics;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jfree.chart.ChartFactory;
import org.jfree.chart.ChartUtils;
import org.jfree.chart.JFreeChart;
import org.jfree.chart.plot.CategoryPlot;
import org.jfree.chart.plot.PlotOrientation;
import org.jfree.chart.plot.ValueMarker;
import org.jfree.chart.renderer.category.BarRenderer;
import org.jfree.chart.renderer.category.StandardBarPainter;
import org.jfree.data.category.DefaultCategoryDataset;

/** The ratios to PyTorch by family of cases, as a table and as a plot. */
final class Summary {
    /** The logarithms of each family's ratios. */
    private final Map<String, DoubleSummaryStatistics> families = new LinkedHashMap<>();

    Summary(List<Measurement> measurements) {
        for (Measurement measurement : measurements) {
            String name = measurement.subject().name();
            // PyTorch's half-precision products are 40 times slower on some CPUs, which would swamp every mean.
            boolean halfProduct = name.matches("(matmul|step/.*)/b?f16.*");
            if (!Double.isNaN(measurement.ratio()) && !halfProduct) {
                String family = name.replaceFirst("^(step/\\w+/f32|matmul/f32|\\w+).*", "$1");
                families.computeIfAbsent(family, _ -> new DoubleSummaryStatistics())
                        .accept(Math.log(measurement.ratio()));
            }
        }
    }

    String table() {
        StringBuilder table = new StringBuilder("| Ratio to PyTorch | Geometric mean | Lowest |\n|---|---|---|\n");
        families.forEach((family, logarithms) -> table.append(String.format(
                Locale.ROOT,
                "| %s | %.2f | %.2f |%n",
                family,
                Math.exp(logarithms.getAverage()),
                Math.exp(logarithms.getMin()))));
        return table.toString();
    }

    void plot(Path file, int threads) throws IOException {
        DefaultCategoryDataset data = new DefaultCategoryDataset();
        families.forEach((family, logarithms) -> {
            data.addValue(Math.exp(logarithms.getAverage()), "geometric mean", family);
            data.addValue(Math.exp(logarithms.getMin()), "lowest case", family);
        });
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
