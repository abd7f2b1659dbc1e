"""Reads a sentence as terms: its words less the articles, each with the readings under which it equals another."""

import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace

from memvouch._util.patterns import lazy_compile
from memvouch.text.paraphrase import grammar
from memvouch.text.paraphrase.thesaurus import GROUPS, PHRASES

_CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds"}
_MONTHS = {month[:3].capitalize(): month.capitalize() for month in grammar.MONTHS} | {"Sept": "September"}
_TENS = "|".join(word for word, value in grammar.NUMBERS.items() if int(value) >= 20)
_UNITS = "|".join(word for word, value in grammar.NUMBERS.items() if 0 < int(value) < 10)

_RESPELLINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])": lambda match: match[0].replace(",", ""),
    r"(?<=\d)(?: (?:--?|–) |--|–)(?=\d)": "-",
    r"(?<!\S)([$€£]) ?(\d+(?:\.\d+)?(?: [mb]illion)?)(?!\w)": lambda match: f"{match[2]} {_CURRENCIES[match[1]]}",
    r"(?<=\d) ?%": " percent",
    r"(?i)(?<=\d) ?([ap])(?:m\b|\.m\.)": lambda match: f" {match[1].lower()}m",
    rf"\b({_TENS})[ -]({_UNITS})\b": lambda match: str(sum(int(grammar.NUMBERS[word]) for word in match.groups())),
    rf"\b({'|'.join(_MONTHS)})\b\.?(?= \d)": lambda match: _MONTHS[match[1]],
    r"\b(?:U\.S\.(?:A\.)?|USA\b|United States(?: of America)?\b)": "US",
    r"\b(?:U\.K\.|United Kingdom\b)": "UK",
    r"\bthe years? (?=\d{4}\b)": "",
}
_RULES = [(lazy_compile(pattern), spelling) for pattern, spelling in _RESPELLINGS.items()]


# Signs, units, paths and decimals stay inside their token, so that they are compared exactly.
_TOKEN = lazy_compile(r"""[^\s,;:()"`?]+(?:[,:][^\s,;:()"`?]+)*|[,;:()?]""")
_QUOTED = lazy_compile(r""""[^\s"][^"]*"|`[^\s`][^`]*`|(?<![\w'])'[^\s'][^']*'(?!\w)""")
_TYPOGRAPHY = str.maketrans("‘’“”", "''\"\"")
# Also those of Chinese and Japanese, Indic scripts, Urdu, Armenian, Ethiopic, Myanmar, Khmer and Tibetan.
_FULL_STOP = lazy_compile(r"""[.!。｡．！।॥۔։።။។།](?=["' ]*$)""")
_CLITIC = lazy_compile(r"(.+?)(n't|'s|'m|'re|'ve|'ll)")
_CLITIC_WORDS = {"n't": "not", "'s": "'s", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will"}
_HYPHENATED = lazy_compile(r"[^\W\d_]{2,}(?:-[^\W\d_]{2,})+")
_DAY = lazy_compile(r"(\d\d?)(?:st|nd|rd|th)?")
_TIME = lazy_compile(rf"(?:1\d|20)\d\d|(?:{'|'.join(grammar.MONTHS | grammar.WEEKDAYS)})(?: \d+)?")
_ADVERB_ENDINGS = ("ally", "ntly", "ely", "ully", "usly", "rly", "ctly", "kly", "wly", "edly", "ngly", "only")
_PAUSES = (",", "(", ")", "-")
_SAME_MARKS = {".": ";", "--": "-", "–": "-", "—": "-"} | {f"{word}.": word for word in ("Mr", "Mrs", "Ms", "Dr", "St")}
_NEVER_AFTER_ARTICLE = (grammar.FUNCTION_WORDS | set(_PAUSES)) - {"only", "can", "will", "inside", "outside"}
_NAMING = ("called", "named", "labelled", "labeled", "titled")
_BRITISH = lazy_compile(r"(?<=[a-z]{3})(?:is(?=e$|ation$)|our(?=$|able$|ite$|hood$|ful$)|re$(?<=[bt]re))")
_AMERICAN = {"is": "iz", "our": "or", "re": "er"}
_LONGEST_PHRASE = max(map(len, PHRASES))


@dataclass(frozen=True, slots=True)
class Term:
    """One word of a sentence, with the readings under which it equals another."""

    word: str
    """In lower case, unless its case says more than that it opens a sentence or is a name."""

    is_name: bool = False
    """Capitalised within the sentence, or quoted: it has no synonyms and is never left out."""

    opens_phrase: bool = False
    after_pause: bool = False
    article: str = ""
    is_ongoing: bool = False
    readings: frozenset[tuple[str, str]] = frozenset()

    def matches(self, other: "Term") -> bool:
        return not self.readings.isdisjoint(other.readings)

    def is_in(self, words: Container[str]) -> bool:
        return self.word in words

    @property
    def is_time(self) -> bool:
        return _TIME.fullmatch(self.word) is not None

    @property
    def is_when(self) -> bool:
        return self.is_time or self.word in ("today", "tonight", "yesterday", "tomorrow")

    @property
    def is_quantity(self) -> bool:
        return not self.word.isalpha() or self.is_in(grammar.NUMBERS)

    @property
    def is_adverb(self) -> bool:
        """One that means the same wherever it stands in its clause."""
        is_listed = self.is_in(grammar.MOVABLE_ADVERBS)
        return not self.is_name and (
            is_listed or (self.word.endswith(_ADVERB_ENDINGS) and not self.is_in(grammar.SCOPED))
        )

    def is_form_of(self, bases: Container[str]) -> bool:
        return any(base in bases for base, _ in self.readings)

    def has_ending(self, ending: str) -> bool:
        return any(had == ending for _, had in self.readings)

    def inflected(self, ending: str, *new_endings: str) -> "Term":
        """The same verb in other forms. It has no readings if it cannot have had `ending`."""
        bases = [base for base, had in self.readings if had == ending]
        return replace(self, readings=frozenset((base, new) for base in bases for new in new_endings))


Terms = tuple[Term, ...]
Reordering = tuple[Terms, Terms]  # A stretch in its new order, and what is left after it.


def read_terms(text: str, twin: str) -> Terms:
    """Returns a sentence's terms. `twin`, the other sentence, shows whether the first word is a name."""
    tokens = list(_tokens(text))
    if tokens and any(term.is_name and term.word == tokens[0].word for term in _tokens(twin)):
        tokens[0] = replace(tokens[0], is_name=True)
    terms = _with_dates_joined(_without_articles(_with_plain_phrases(tokens)))
    if len(terms) > 1 and terms[-2].is_in(_NAMING) and not terms[-1].article:  # "The service is called store".
        terms[-1] = replace(terms[-1], is_name=True)
    return tuple(_with_simple_present([replace(term, readings=_readings(term)) for term in terms]))


def word_at(terms: Terms, at: int) -> str:
    """The ordinary word at a place, or "" for a name and beyond either end."""
    return terms[at].word if 0 <= at < len(terms) and not terms[at].is_name else ""


def without(terms: Terms, at: int, count: int = 1) -> Terms:
    """The term after the gap takes over the phrase's opening."""
    gone, rest = terms[at], terms[at + count :]
    if rest and gone.opens_phrase:
        rest = (replace(rest[0], opens_phrase=True, after_pause=gone.after_pause or rest[0].after_pause), *rest[1:])
    return terms[:at] + rest


def _respelled(text: str) -> str:
    """Gives one spelling to the figures, units, dates and abbreviations that English writes in several ways."""
    for pattern, spelling in _RULES:
        text = pattern.sub(spelling, text)
    return text


def _tokens(text: str) -> Iterator[Term]:
    text = _respelled(text.translate(_TYPOGRAPHY))
    quoted = {index for match in _QUOTED.finditer(text) for index in range(*match.span())}
    for match in _TOKEN.finditer(_FULL_STOP.sub("", text)):
        token = match[0] if match[0] == "'s" else match[0].strip("'")
        for index, word in enumerate(_words_of(token)):
            if match.start() in quoted:
                yield Term(word, is_name=True)
            else:
                yield _folded(word, opens_sentence=match.start() == index == 0)


def _folded(word: str, *, opens_sentence: bool) -> Term:
    """Only a first capital is folded, and not in a symbol: "Mb", "MB" and "mb" are three units."""
    lower = word.lower()
    if lower in ("i", "the") and not word[1:].isupper():
        return Term(lower)
    is_word = opens_sentence or len(word) > 2 or (len(word) == 2 and lower in grammar.FUNCTION_WORDS | grammar.PRONOUNS)
    return Term(lower if is_word and word[1:] == lower[1:] else word, is_name=word != lower and not opens_sentence)


def _words_of(token: str) -> list[str]:
    if token in _SAME_MARKS:
        return [_SAME_MARKS[token]]
    if (token.lower(),) not in PHRASES and (clitic := _CLITIC.fullmatch(token)):
        return [clitic[1], _CLITIC_WORDS[clitic[2]]]
    return token.split("-") if _HYPHENATED.fullmatch(token) else token.split()


def _with_plain_phrases(terms: list[Term]) -> list[Term]:
    plain: list[Term] = []
    position = 0
    while position < len(terms):
        for length in range(_LONGEST_PHRASE, 0, -1):
            phrase = terms[position : position + length]
            if (words := PHRASES.get(tuple(term.word for term in phrase))) and not any(t.is_name for t in phrase):
                plain += map(Term, words)
                break
        else:
            plain.append(terms[position])
        position += length
    return plain


def _without_articles(terms: list[Term]) -> list[Term]:
    """Articles, fillers and pauses go. The next term keeps a trace of them."""
    kept: list[Term] = []
    opens, paused, article = True, True, ""
    for term, following in zip(terms, [*terms[1:], None], strict=False):
        # The "a" of "plan a is best" is no article.
        if term.word == "a" and following and following.word == "little" and kept:
            kept.append(term)  # "A little wine" is some, and "little wine" is hardly any.
        elif term.is_in(grammar.ARTICLES) and following and not following.is_in(_NEVER_AFTER_ARTICLE):
            opens, article = True, term.word
        elif _is_filler(term, kept):
            continue
        elif term.is_in(_PAUSES) and not _is_meaningful_pause(term, kept, following):
            opens = paused = True
        else:
            kept.append(replace(term, opens_phrase=opens, after_pause=paused, article=article))
            opens, paused, article = term.is_in(grammar.FUNCTION_WORDS | grammar.DETERMINERS), False, ""
    return kept


def _is_filler(term: Term, before: list[Term]) -> bool:
    """Not after a negation: "not very good" is not "not good"."""
    return term.is_in(grammar.FILLERS) and not term.is_name and not any(t.is_in(grammar.SCOPED) for t in before[-3:])


def _is_meaningful_pause(pause: Term, before: list[Term], following: Term | None) -> bool:
    """As in "No, dogs are allowed", "5 - 3" and "- 5"."""
    is_sign = pause.word not in ",()" and following is not None and following.word[0].isdecimal()
    return is_sign or bool(before and before[-1].is_in(grammar.SCOPED))


def _with_dates_joined(terms: list[Term]) -> list[Term]:
    """Makes one term of "March 3", "3 March" or "the 3rd of March"."""
    joined: list[Term] = []
    for term in terms:
        back = 2 if len(joined) > 1 and joined[-1].word == "of" and term.is_in(grammar.MONTHS) else 1
        if joined:
            first = joined[-back]
            month, day = (first, term) if first.is_in(grammar.MONTHS) else (term, first)
            if month.is_in(grammar.MONTHS) and (number := _DAY.fullmatch(day.word)):
                joined[-back:] = [replace(first, word=f"{month.word} {number[1]}", is_name=False)]
                continue
        joined.append(term)
    return joined


def _readings(term: Term) -> frozenset[tuple[str, str]]:
    if term.is_name or not (term.word.isascii() and term.word.isalpha()):
        return frozenset({(term.word, "")})
    forms = grammar.inflections(grammar.NUMBERS.get(term.word, term.word))
    forms |= {(_BRITISH.sub(lambda match: _AMERICAN[match[0]], base), ending) for base, ending in forms}
    return frozenset(forms | {(group, ending) for base, ending in forms for group in GROUPS.get(base, ())})


def _with_simple_present(terms: list[Term]) -> Iterator[Term]:
    """Reads "is playing" as "plays"."""
    position = 0
    while position < len(terms):
        term, *following = terms[position : position + 2]
        if term.is_in(grammar.PRESENT_BE) and following and following[0].word != "being":
            verb = following[0].inflected("ing", "", "s")
            if verb.readings:
                yield replace(verb, is_ongoing=True, readings=verb.readings | following[0].readings)
                position += 2
                continue
        yield term
        position += 1
