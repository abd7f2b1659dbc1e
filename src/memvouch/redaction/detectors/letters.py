"""Pattern pieces for capitalised words, which `re` has no class for."""

_LATIN_GREEK_CYRILLIC = range(0x530)

CAPITAL = "[" + "".join(filter(str.isupper, map(chr, _LATIN_GREEK_CYRILLIC))) + "]"
WORD = r"[^\W\d_](?>[^\W\d_]|['’-](?=[^\W\d_]{2})){0,40}+"
CAPITALISED = rf"(?={CAPITAL}){WORD}"
