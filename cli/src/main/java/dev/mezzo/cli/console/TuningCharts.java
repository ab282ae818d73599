package dev.mezzo.cli.console;

import dev.mezzo.amp.search.PolicySearch;
import java.awt.BasicStroke;
import java.awt.Color;
import java.text.DecimalFormat;
import java.text.DecimalFormatSymbols;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.DoubleBinaryOperator;
import org.jfree.chart.ChartFactory;
import org.jfree.chart.JFreeChart;
import org.jfree.chart.axis.LogAxis;
import org.jfree.chart.axis.SymbolAxis;
import org.jfree.chart.plot.ValueMarker;
import org.jfree.data.xy.XYSeries;
import org.jfree.data.xy.XYSeriesCollection;

/** What the picture of a policy search shows. Errors that are zero or infinite have no place on its logarithmic axes. */
final class TuningCharts {
    private TuningCharts() {}

    static JFreeChart errorByLayer(PolicySearch.Result found) {
        List<String> layers = found.decisions().stream()
                .filter(decision -> canDraw(decision.errorAlone()))
                .map(PolicySearch.Decision::layer)
                .distinct()
                .toList();
        Map<String, XYSeries> byChoice = new TreeMap<>();
        for (PolicySearch.Decision decision : found.decisions()) {
            if (canDraw(decision.errorAlone())) {
                String kind = decision.subject().equals("weight") ? "weight" : "product";
                byChoice.computeIfAbsent(kind + " chosen as " + decision.choice(), XYSeries::new)
                        .add(layers.indexOf(decision.layer()), decision.errorAlone());
            }
        }
        JFreeChart chart = scatter("Error by layer, when it alone is at its lowest", "", byChoice.values());
        SymbolAxis names = new SymbolAxis(null, layers.toArray(String[]::new));
        names.setVerticalTickLabels(true);
        names.setGridBandsVisible(false);
        chart.getXYPlot().setDomainAxis(names);
        return chart;
    }

    static JFreeChart sizeAgainstError(PolicySearch.Result found, double tolerance) {
        boolean bySize = found.trials().stream().anyMatch(trial -> trial.bytes() != found.bytesBefore());
        DoubleBinaryOperator place = (bytes, lowShare) -> bySize ? bytes / (1 << 20) : 100 * lowShare;
        XYSeries chosen = new XYSeries("chosen");
        if (canDraw(found.error())) {
            chosen.add(place.applyAsDouble((double) found.bytesAfter(), found.lowShare()), found.error());
        }
        XYSeries tried = new XYSeries("tried");
        found.trials().stream()
                .filter(trial -> canDraw(trial.error()))
                .forEach(trial ->
                        tried.add(place.applyAsDouble((double) trial.bytes(), trial.lowShare()), trial.error()));
        JFreeChart chart = scatter(
                "Size against error, with the tolerance",
                bySize ? "weights, MiB" : "multiply-adds in low precision, %",
                List.of(chosen, tried));
        chart.getXYPlot().addRangeMarker(new ValueMarker(tolerance, Color.GRAY, new BasicStroke(1)));
        return chart;
    }

    private static boolean canDraw(double error) {
        return error > 0 && Double.isFinite(error);
    }

    private static JFreeChart scatter(String title, String across, Collection<XYSeries> all) {
        XYSeriesCollection data = new XYSeriesCollection();
        all.forEach(data::addSeries);
        JFreeChart chart = ChartFactory.createScatterPlot(title, across, null, data);
        LogAxis error = new LogAxis("relative error");
        error.setNumberFormatOverride(new DecimalFormat("0.#E0", DecimalFormatSymbols.getInstance(Locale.ROOT)));
        chart.getXYPlot().setRangeAxis(error);
        return chart;
    }
}
