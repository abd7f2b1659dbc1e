"""`memvouch frames`: what an actor attended to, what came of it, and which memories help."""
