/** Delete this file to stay on the class path. */
module example {
    requires dev.mezzo.amp;
}
