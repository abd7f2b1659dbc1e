"""The tour that `memvouch demo` gives, as real commands on a temporary store, and sample data for any store."""
