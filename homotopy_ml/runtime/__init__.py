"""What every computation shares: random numbers, the executor, the work budget and checkpoints."""
