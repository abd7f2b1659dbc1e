"""The hash chain of episodes that is a tenant's truth, and the proofs that can be drawn from it."""
