package dev.mezzo.kernels.internal.panel;

import dev.mezzo.kernels.internal.parallel.Workspace;

/** Some rows of a product's input, in the form that a weight's arithmetic reads. Many threads may share them. */
interface InputRows {
    /** Writes their products with one panel, plus a row of 64 floats, to rows of f32 that lie {@code step} bytes apart. */
    void multiply(PanelWeight weight, long panel, long addend, long sums, long step, Workspace space);

    /**
     * The same for a single row, with a few packed panels that lie {@code stride} panels apart, as their addends and sums do. They are
     * read in turns, since a core fetches several streams from memory a third faster than one.
     */
    void multiplyRow(PanelWeight weight, long panel, int stride, int panels, long addend, long sums, Workspace space);
}
