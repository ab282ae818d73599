package dev.mezzo.text.internal.decode;

import java.util.List;

/** The decoding of one text: its stages, each of which feeds the next. */
public final class Decoding {
    private final List<Stage> stages;
    private final StringBuilder certain = new StringBuilder();

    Decoding(List<Stage> stages) {
        this.stages = stages;
    }

    public void add(String token) {
        feed(0, token);
    }

    public void finish() {
        for (int i = 0; i < stages.size(); i++) {
            int next = i + 1;
            stages.get(i).finish(output -> feed(next, output));
        }
    }

    /** Returns the text that has come out since the last call. */
    public String take() {
        String text = certain.toString();
        certain.setLength(0);
        return text;
    }

    private void feed(int stage, String token) {
        if (stage == stages.size()) {
            certain.append(token);
        } else {
            stages.get(stage).add(token, output -> feed(stage + 1, output));
        }
    }
}
