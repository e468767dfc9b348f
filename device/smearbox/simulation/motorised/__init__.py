"""A simulated microscope with motors, and all that makes a scan hard. Its truth is for tests and benchmarks."""
