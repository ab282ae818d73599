package dev.mezzo.cli;

import picocli.CommandLine.Command;

@Command(name = "inspect", hidden = true)
final class InspectCommand {}
