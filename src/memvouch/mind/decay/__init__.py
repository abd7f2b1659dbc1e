"""Opt-in forgetting by a retention score, made of age, relevance, access and emotional intensity."""
