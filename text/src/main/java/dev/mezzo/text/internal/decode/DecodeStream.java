package dev.mezzo.text.internal.decode;

import java.util.List;

/** The decoding of one text: its steps, each of which feeds the next. */
public final class DecodeStream {
    private final List<DecodeStep> steps;
    private final StringBuilder certain = new StringBuilder();

    DecodeStream(List<DecodeStep> steps) {
        this.steps = steps;
    }

    public void add(String token) {
        feed(0, token);
    }

    public void finish() {
        for (int i = 0; i < steps.size(); i++) {
            int next = i + 1;
            steps.get(i).finish(output -> feed(next, output));
        }
    }

    /** Returns the text that has come out since the last call. */
    public String take() {
        String text = certain.toString();
        certain.setLength(0);
        return text;
    }

    private void feed(int step, String token) {
        if (step == steps.size()) {
            certain.append(token);
        } else {
            steps.get(step).add(token, output -> feed(step + 1, output));
        }
    }
}
