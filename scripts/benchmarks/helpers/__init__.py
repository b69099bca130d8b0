"""What the benchmarks share: timing, made-up data, and the programs that they compare with."""
