"""The in-memory search index of a space, and the packed forms in which it is stored."""
