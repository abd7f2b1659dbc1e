"""The commands, by subject. Every module here is found at start-up, and has a `register(app: Commands)`."""
