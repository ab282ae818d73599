package dev.mezzo.cli;

import picocli.CommandLine.Command;

@Command(name = "convert", hidden = true)
final class ConvertCommand {}
