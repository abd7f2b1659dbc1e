"""An agent's state."""
