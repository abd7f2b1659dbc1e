"""Profiles: what currently holds of a person, by their own words. Nothing is stored, so erasure has nothing to add.

`entries` (open it first) finds the whole profile, and `constraints` the part that bears on a request. `instructions`
finds the standing instructions, and those that were taken back. All three read the index through `own_rows`.
`listing` gives the result to a caller.
"""
