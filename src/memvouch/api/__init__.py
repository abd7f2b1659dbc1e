"""The public handles. Each checks its arguments and delegates to the engine."""
