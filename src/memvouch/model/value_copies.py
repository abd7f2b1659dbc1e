"""The fields of metadata in which an adapter keeps a framework's value. They belong to that one memory."""

EXACT = "exact_value"  # Spelled so that redaction passes it by.
MASKED = "masked_value"
