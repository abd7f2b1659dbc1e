"""The numbers that the index keeps for each entry.

A *table* is a matrix of them, stored column by column: `table[AT]` has the time of every entry, and `table[AT][row]`
that of one. Times are in microseconds, DAY is a date's ordinal, LENGTH counts terms, and THREAD, SPEAKER and
WORDS are fingerprints, the last of the text's words. `entry.IndexEntry` explains the rest.
"""

SEQ, ORIGIN, AT, RECORDED_AT, EXPIRES_AT, THREAD, SPEAKER, DAY, LENGTH, FLAGS, LIFETIME, WORDS = range(12)
COLUMNS = 12

NEVER = 2**63 - 1  # In EXPIRES_AT.
NO_THREAD = 0  # In THREAD, which otherwise holds a fingerprint.
NO_ROW = -1

# The bits of FLAGS. Those after the first five describe the text.
SCHEDULED, WORDING, OUTDATED, EMBEDDED, EXPIRES_WHOLE = 1, 2, 4, 8, 16
ASKS, ENDS_ASKING, FIRST_PERSON, EVENT, DATED, NAMES, NUMBERS = (32 << bit for bit in range(7))
ASSISTANT = NUMBERS << 1  # An assistant said it.
INSTRUCTION, PREFERENCE = ASSISTANT << 1, ASSISTANT << 2  # By `text.standing`; never a reply's or a document's.
ONLY_ASKS = PREFERENCE << 1  # It is one short question, which tells next to nothing.
FIRM, WITHDRAWS = ONLY_ASKS << 1, ONLY_ASKS << 2  # By `text.standing` and `text.withdrawals`.
LABELLED = WITHDRAWS << 1  # It is a fact with a key or a topic.
SOURCED = LABELLED << 1  # It was made from another memory, or may answer one, and so can expire with that.
CORRECTS_DATE = SOURCED << 1  # This one is of the version again, as the first five are.
