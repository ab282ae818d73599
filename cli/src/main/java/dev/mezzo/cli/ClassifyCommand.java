package dev.mezzo.cli;

import picocli.CommandLine.Command;

@Command(name = "classify", hidden = true)
final class ClassifyCommand {}
