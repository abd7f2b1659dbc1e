"""Reading the outbox, and delivering it to subscribers and sinks."""
