package dev.mezzo.bench;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.List;

/** A case's seconds per call in Mezzo, and in each peer, PyTorch first; NaN where a peer lacks the case. */
record Measurement(Case subject, double seconds, List<Double> peerSeconds) {
    /** Returns Mezzo's rate over PyTorch's. */
    double ratio() {
        return peerSeconds.isEmpty() ? Double.NaN : peerSeconds.getFirst() / seconds;
    }

    static String heading(List<Peer> peers) {
        StringBuilder names = new StringBuilder("| %-30s | %-7s | %8s |".formatted("Case", "Unit", "Mezzo"));
        peers.forEach(peer -> names.append(" %8s |".formatted(peer.name)));
        names.append(peers.isEmpty() ? "" : " %8s |".formatted("Ratio"));
        return names + "\n" + names.toString().replaceAll("[^|]", "-");
    }

    String row() {
        StringBuilder row = new StringBuilder("| %-30s | %-7s |".formatted(subject.name(), subject.unit()));
        row.append(cell(subject.work() / seconds));
        peerSeconds.forEach(peer -> row.append(cell(subject.work() / peer)));
        return row.append(peerSeconds.isEmpty() ? "" : cell(ratio())).toString();
    }

    private static String cell(double value) {
        return " %8s |".formatted(Double.isNaN(value) ? "" : new BigDecimal(value, new MathContext(3)).toPlainString());
    }

    String json() {
        ObjectNode line = JsonNodeFactory.instance
                .objectNode()
                .put("case", subject.name())
                .put("seconds", seconds)
                .put("rate", subject.work() / seconds)
                .put("unit", subject.unit());
        return (Double.isNaN(ratio()) ? line : line.put("ratio", ratio())).toString();
    }
}
