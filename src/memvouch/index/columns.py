"""The numbers that the index keeps for each entry: one row of a matrix per column."""

SEQ, ORIGIN, AT, RECORDED_AT, EXPIRES_AT, THREAD, SPEAKER, DAY, LENGTH, FLAGS = range(10)
COLUMNS = 10

NEVER = 2**63 - 1  # In EXPIRES_AT.
NO_THREAD = 0  # In THREAD, which otherwise holds a fingerprint.
NO_ROW = -1

# The bits of FLAGS. Those after the first four describe the text.
SCHEDULED, WORDING, OUTDATED, EMBEDDED = 1, 2, 4, 8
ASKS, ENDS_ASKING, FIRST_PERSON, EVENT, CHANGE, DATED, NAMES, NUMBERS = (16 << bit for bit in range(8))
