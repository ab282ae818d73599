package dev.mezzo.bench;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** A case's rate at each turn: in Mezzo, for its baseline, and in each peer, by its name. NaN stands for none. */
record Measurement(Case subject, List<Double> rates, List<Double> baseline, Map<String, List<Double>> peers) {
    double overBaseline() {
        return over(baseline);
    }

    double overPyTorch() {
        return over(Summary.PYTORCH);
    }

    double over(String peer) {
        List<Double> theirs = peers.get(peer);
        return theirs == null ? Double.NaN : over(theirs);
    }

    /** Returns the ratio to the first peer that has the case. */
    private double ratio() {
        return peers.values().stream()
                .mapToDouble(this::over)
                .filter(Double::isFinite)
                .findFirst()
                .orElse(Double.NaN);
    }

    double overFastestPeer() {
        return peers.values().stream()
                .mapToDouble(this::over)
                .filter(Double::isFinite)
                .min()
                .orElse(Double.NaN);
    }

    /** Compares turn by turn, since the machine's speed drifts less within a turn than between them. */
    private double over(List<Double> other) {
        return median(IntStream.range(0, rates.size())
                .mapToObj(turn -> rates.get(turn) / other.get(turn))
                .toList());
    }

    private static double median(List<Double> values) {
        return values.stream().sorted().toList().get(values.size() / 2);
    }

    static String heading(List<Peer> peers) {
        StringBuilder names = new StringBuilder("| %-48s | %-7s | %8s |".formatted("Case", "Unit", "Mezzo"));
        peers.forEach(peer -> names.append(" %8s |".formatted(peer.name())));
        names.append(peers.isEmpty() ? "" : " %8s |".formatted("Ratio")).append(" Baseline |");
        return names + "\n" + names.toString().replaceAll("[^|]", "-");
    }

    String row() {
        StringBuilder row = new StringBuilder("| %-48s | %-7s |".formatted(subject.name(), subject.unit()));
        row.append(cell(median(rates)));
        peers.values().forEach(peer -> row.append(cell(median(peer))));
        return row.append(peers.isEmpty() ? "" : cell(ratio()))
                .append(cell(overBaseline()))
                .toString();
    }

    private static String cell(double value) {
        return " %8s |".formatted(Double.isNaN(value) ? "" : new BigDecimal(value, new MathContext(3)).toPlainString());
    }

    String json() {
        ObjectNode line = JsonNodeFactory.instance
                .objectNode()
                .put("case", subject.name())
                .put("seconds", subject.work() / median(rates))
                .put("rate", median(rates))
                .put("unit", subject.unit());
        return (Double.isNaN(ratio()) ? line : line.put("ratio", ratio())).toString();
    }
}
