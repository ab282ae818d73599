package dev.mezzo.cli.console;

import dev.mezzo.amp.search.PolicySearch;
import dev.mezzo.io.Output;
import java.awt.BasicStroke;
import java.awt.Color;
import java.awt.Font;
import java.awt.Graphics2D;
import java.awt.Paint;
import java.awt.Rectangle;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.text.DecimalFormat;
import java.text.DecimalFormatSymbols;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import javax.imageio.ImageIO;
import org.jfree.chart.ChartFactory;
import org.jfree.chart.ChartUtils;
import org.jfree.chart.JFreeChart;
import org.jfree.chart.StandardChartTheme;
import org.jfree.chart.axis.CategoryLabelPositions;
import org.jfree.chart.axis.NumberAxis;
import org.jfree.chart.labels.StandardCategoryItemLabelGenerator;
import org.jfree.chart.renderer.category.BarRenderer;
import org.jfree.chart.renderer.category.StandardBarPainter;
import org.jfree.chart.renderer.xy.XYLineAndShapeRenderer;
import org.jfree.data.category.DefaultCategoryDataset;
import org.jfree.data.xy.XYSeries;
import org.jfree.data.xy.XYSeriesCollection;

/** The command's pictures. */
public final class Plots {
    static {
        System.setProperty("java.awt.headless", "true");
        // The cache wants a shutdown hook, which cannot be had after Ctrl-C.
        ImageIO.setUseCache(false);
    }

    public static final String PER_CHARACTER = "nats per character";

    private static final List<Color> COLORS = List.of(
            new Color(0x0072B2),
            new Color(0xE69F00),
            new Color(0x009E73),
            new Color(0xCC79A7),
            new Color(0x56B4E9),
            new Color(0xD55E00),
            new Color(0x555555),
            new Color(0x8C6D31));
    private static final int MAX_POINTS = 250;
    private static final float DASH = 14;
    private static final int HEIGHT = 600;
    private static final int CURVE_WIDTH = 900;
    private static final int BAR_WIDTH = 360;

    private Plots() {}

    /** Java finds out that the system has no font only when it first draws a text. */
    static void requireFonts() throws IOException {
        try {
            new BufferedImage(1, 1, BufferedImage.TYPE_INT_RGB).createGraphics().getFontMetrics();
        } catch (RuntimeException | LinkageError | InternalError e) {
            throw new IOException(
                    "--plot needs a font, and Java finds none; install one (on Debian, fontconfig and fonts-dejavu-core)",
                    e);
        }
    }

    public static void curve(Output file, String name, String unit, float[] losses) throws IOException {
        JFreeChart chart = curves(unit, List.of(series(name, losses)));
        write(file, CURVE_WIDTH, canvas -> chart.draw(canvas, new Rectangle(CURVE_WIDTH, HEIGHT)));
    }

    public static void comparison(Output file, List<Outcome> outcomes) throws IOException {
        JFreeChart curves = curves(
                PER_CHARACTER,
                outcomes.stream()
                        .map(outcome -> series(
                                String.format(
                                        Locale.ROOT,
                                        "%s (validation %.3f)",
                                        outcome.precision(),
                                        outcome.validationLoss()),
                                outcome.losses()))
                        .toList());
        JFreeChart speed = bars("Speed", "steps/s", outcomes, Outcome::stepsPerSecond);
        JFreeChart memory = bars("Peak memory", "MiB", outcomes, Outcome::peakMebibytes);
        write(file, CURVE_WIDTH + BAR_WIDTH, canvas -> {
            curves.draw(canvas, new Rectangle(CURVE_WIDTH, HEIGHT));
            speed.draw(canvas, new Rectangle(CURVE_WIDTH, 0, BAR_WIDTH, HEIGHT / 2));
            memory.draw(canvas, new Rectangle(CURVE_WIDTH, HEIGHT / 2, BAR_WIDTH, HEIGHT / 2));
        });
    }

    public static void tuning(Output file, PolicySearch.Result found, double tolerance) throws IOException {
        JFreeChart byLayer = styled(TuningCharts.errorByLayer(found));
        JFreeChart bySize = styled(TuningCharts.sizeAgainstError(found, tolerance));
        for (JFreeChart chart : List.of(byLayer, bySize)) {
            IntStream.range(0, COLORS.size())
                    .forEach(i -> chart.getXYPlot().getRenderer().setSeriesPaint(i, COLORS.get(i)));
        }
        write(file, CURVE_WIDTH + HEIGHT, canvas -> {
            byLayer.draw(canvas, new Rectangle(CURVE_WIDTH, HEIGHT));
            bySize.draw(canvas, new Rectangle(CURVE_WIDTH, 0, HEIGHT, HEIGHT));
        });
    }

    /** Each point is the mean of a stretch of steps, so that a long run shows its trend and not its noise. */
    private static XYSeries series(String name, float[] losses) {
        XYSeries series = new XYSeries(name);
        int stretch = Math.ceilDiv(losses.length, MAX_POINTS);
        for (int start = 0; start < losses.length; start += stretch) {
            int end = Math.min(start + stretch, losses.length);
            series.add(
                    (start + 1 + end) / 2.0,
                    IntStream.range(start, end)
                            .mapToDouble(i -> losses[i])
                            .average()
                            .orElseThrow());
        }
        return series;
    }

    private static JFreeChart curves(String unit, List<XYSeries> all) {
        XYSeriesCollection data = new XYSeriesCollection();
        all.forEach(data::addSeries);
        JFreeChart chart = styled(ChartFactory.createXYLineChart("Training loss", "step", unit, data));
        XYLineAndShapeRenderer lines =
                new XYLineAndShapeRenderer(true, all.getFirst().getItemCount() == 1);
        for (int i = 0; i < all.size(); i++) {
            lines.setSeriesPaint(i, COLORS.get(i));
            // The curves nearly coincide, so each shows through the gaps of those drawn over it.
            float[] dashes = {DASH * (i + 1), DASH * (all.size() - i - 1)};
            lines.setSeriesStroke(i, new BasicStroke(2.5f, BasicStroke.CAP_BUTT, BasicStroke.JOIN_ROUND, 1, dashes, 0));
        }
        lines.setDrawSeriesLineAsPath(true);
        chart.getXYPlot().setRenderer(lines);
        chart.getXYPlot().getDomainAxis().setStandardTickUnits(NumberAxis.createIntegerTickUnits(Locale.ROOT));
        ((NumberAxis) chart.getXYPlot().getRangeAxis()).setAutoRangeIncludesZero(false);
        return chart;
    }

    private static JFreeChart bars(
            String title, String unit, List<Outcome> outcomes, ToDoubleFunction<Outcome> measure) {
        DefaultCategoryDataset data = new DefaultCategoryDataset();
        outcomes.forEach(outcome -> data.addValue(measure.applyAsDouble(outcome), title, outcome.precision()));
        JFreeChart chart = ChartFactory.createBarChart(title, null, unit, data);
        BarRenderer bars = new BarRenderer() {
            private static final long serialVersionUID = 1;

            @Override
            public Paint getItemPaint(int row, int column) {
                return COLORS.get(column);
            }
        };
        bars.setDefaultItemLabelGenerator(new StandardCategoryItemLabelGenerator(
                "{2}", new DecimalFormat("0.0", DecimalFormatSymbols.getInstance(Locale.ROOT))));
        bars.setDefaultItemLabelsVisible(true);
        chart.getCategoryPlot().setRenderer(bars);
        chart.getCategoryPlot().getRangeAxis().setUpperMargin(0.15);
        chart.getCategoryPlot().getDomainAxis().setCategoryLabelPositions(CategoryLabelPositions.UP_45);
        chart.removeLegend();
        return styled(chart);
    }

    private static JFreeChart styled(JFreeChart chart) {
        StandardChartTheme theme = new StandardChartTheme("Mezzo");
        theme.setExtraLargeFont(new Font(Font.SANS_SERIF, Font.BOLD, 17));
        theme.setLargeFont(new Font(Font.SANS_SERIF, Font.PLAIN, 14));
        theme.setRegularFont(new Font(Font.SANS_SERIF, Font.PLAIN, 13));
        theme.setPlotBackgroundPaint(Color.WHITE);
        theme.setDomainGridlinePaint(Color.LIGHT_GRAY);
        theme.setRangeGridlinePaint(Color.LIGHT_GRAY);
        theme.setBarPainter(new StandardBarPainter());
        theme.apply(chart);
        return chart;
    }

    private static void write(Output file, int width, Consumer<Graphics2D> painter) throws IOException {
        BufferedImage image = new BufferedImage(width, HEIGHT, BufferedImage.TYPE_INT_RGB);
        Graphics2D canvas = image.createGraphics();
        painter.accept(canvas);
        canvas.dispose();
        file.write(ChartUtils.encodeAsPNG(image));
    }
}
