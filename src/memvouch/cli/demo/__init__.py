"""The tour that `memvouch demo` gives. Each step is a real command, run on a temporary store."""
