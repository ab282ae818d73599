package dev.mezzo.tensor;

import dev.mezzo.tensor.ProfileRecorder.Site;
import dev.mezzo.tensor.ProfileRecorder.Span;
import java.math.BigDecimal;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;

/** Writes a profile's calls in the Trace Event Format, which Perfetto and chrome://tracing open. */
final class ChromeTrace {
    private ChromeTrace() {}

    static String format(List<Span> spans) {
        StringBuilder json = new StringBuilder("{\"traceEvents\":[\n");
        json.append("{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":\"Mezzo\"}}");
        long live = -1;
        for (Span span : spans) {
            Site site = span.row().site();
            json.append(",\n{\"ph\":\"X\",\"pid\":1,\"tid\":1,\"name\":" + quoted(site.operation())
                    + ",\"cat\":" + quoted(ProfileTable.pass(site.backward()))
                    + ",\"ts\":" + micros(span.start())
                    + ",\"dur\":" + micros(span.nanos())
                    + ",\"args\":{\"layer\":" + quoted(site.layer())
                    + ",\"dtype\":"
                    + quoted(ProfileTable.name(Optional.ofNullable(span.row().dtype())))
                    + ",\"back end\":"
                    + quoted(ProfileTable.name(Optional.ofNullable(span.row().backend())))
                    + ",\"multiply-adds\":" + span.multiplyAdds()
                    + ",\"bytes\":" + span.bytes() + "}}");
            if (span.liveBytes() != live) {
                live = span.liveBytes();
                json.append(",\n{\"ph\":\"C\",\"pid\":1,\"name\":\"memory\",\"ts\":"
                        + micros(span.start() + span.nanos()) + ",\"args\":{\"live bytes\":" + live + "}}");
            }
        }
        return json.append("\n],\"displayTimeUnit\":\"ms\"}\n").toString();
    }

    private static String micros(long nanos) {
        return BigDecimal.valueOf(nanos, 3).toPlainString();
    }

    /** Users name their layers and operations. The result is ASCII, and so the same in any encoding. */
    private static String quoted(String text) {
        StringBuilder json = new StringBuilder("\"");
        text.chars().forEach(c -> {
            boolean plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
            json.append(plain ? Character.toString(c) : "\\u" + HexFormat.of().toHexDigits((char) c));
        });
        return json.append('"').toString();
    }
}
