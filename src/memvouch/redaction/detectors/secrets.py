"""Keys, tokens and passwords: by their format, or by the name that they are given.

This runs on every write by default, and what it takes is gone for good. So a random-looking string alone, such as a
commit hash, is never a secret, and neither is an ordinary word in a sentence about passwords.
"""

import re
from collections.abc import Iterator

from memvouch.redaction.detectors import BLANK, Detector, Span
from memvouch.redaction.detectors.key_formats import find_carried, find_formatted
from memvouch.redaction.field_names import as_words

_PASSWORD_ABROAD = (
    r"passwort|kennwort|contraseña|mot\ de\ passe|wachtwoord|\bsenha|lösenord|hasło|пароль|密码|パスワード"
)

# Names are matched as lower-case words, by how they end: `DB_PASSWORD` names a secret and `password_policy` does not.
_CERTAIN_NAME = re.compile(
    rf"(?:pass ?(?:word|phrase|code)s?|passwd|{_PASSWORD_ABROAD}"
    r"|\b(?:db|smtp|user|admin|root) (?:pass|pwd?)"
    r"|\b(?:api|access|secret|private|signing|encryption|master|account|subscription) ?keys?"
    r"|\b(?:api|access|auth|refresh|bearer|session|bot|oauth|id|secret) ?tokens?"
    r"|\b(?:api|app|client|webhook|signing|jwt|consumer|shared) ?secrets?)(?: \d)?$"
)
_POSSIBLE_NAME = re.compile(r"\b(?:secrets?|token|pwd?|pass|credentials?|authorization|cookie)$")
_HARMLESS_NAME = re.compile(
    r"\b(?:public|publishable|primary|foreign|cache|idempotency|partition|sort|object|row|dedupe?|page|next|cursor"
    r"|continuation|sync) (?:key|token)$"
)
_NAMING = re.compile(
    rf"""(?P<noun>{_PASSWORD_ABROAD}|pass(?:\ ?(?:word|phrase|code)|wd)?|pwd?|secret|token|key|credentials?|\bpin)
    (?:\ (?:number|code))?
    (?:(?:\\?["'`]|\*\*)?\ {{0,4}}(?P<sign>:=|=>|->|=(?!=)|[:：>是は])(?:\*\*)?[\ \t]{{0,4}}
      |(?:\ (?:for|to|of|on|I|we|you|that)(?:\ \S{{1,40}}+){{1,7}}?)?
        \ (?:is|was|will\ be|ist|lautet|est?|[èé]|är|to)(?:\ (?:now|still|set\ to))?:?\s
      |['’]s\ |\ [-–]\ |(?P<bare>\ |,\ (?=[^\s=]{{6,64}}+(?<=,)\s)))
    (?=\S)""",
    re.VERBOSE | re.IGNORECASE,
)
_NAMED_AFTERWARDS = re.compile(
    r"""(?<!\S)["'`]?(?P<value>[^\s"'`]{6,64}+)["'`]?\ (?:is|as)\ (?:my|the|your|our|his|her|their)\ (?:\w{1,16}\ ){0,2}
    (?:pass(?:word|phrase|code)|api\ key)\b(?!\ (?:manager|hash|policy|field|reset))""",
    re.VERBOSE | re.IGNORECASE,
)
_QUOTED = re.compile(r"""\\?["“]([^"”\n]{1,512}?)\\?["”]|['‘]([^'’\n]{1,512})['’]|`([^`\n]{1,512})`""")
_UNQUOTED = re.compile(rf"""(?>(?![,;&]\w{{1,32}}=|\\n|</)[^\s"`{BLANK}])++""")
_GLIMPSE = 96
_TRAILING_PUNCTUATION = ".,;:?)]}'"
_END_OF_LINE = re.compile(r"[ \t]{0,8}(?:[\r\n]|$)")

# What code and manuals put where a secret would go: variables, calls, paths, placeholders and states.
_STAND_IN = re.compile(
    r"""\$\{.*|\$\(.*|\$[A-Z_]+|\$[a-z_]+|\{.*|<.*|%\(?\w*[%)]s?|%s|\[[A-Za-z_ ]*\]*|(?:[~.]{0,2}/[a-z_.][\w.-]*){2,}
    |https?://.*|[A-Z]+(?:_[A-Z]+)+|[A-Za-z_][A-Za-z_.]*[(\[](?:["'A-Za-z_)].*)?|(?:self|os|env|settings|config|args|process)\..*
    |\(*self\..*|%s\W%s|[a-z_]+\[[\d:-].*|[a-z_]+\.[\w.]+\(.*|[a-z_]+\)\.\w.*
    |(?i:[*•x.…_-]+|.*\.\.\.|your[_\ -].*
      |(?:[a-z]+[_.])*(?:password(?:_[a-z]+)*|passwd|(?<=[_.])secret|token|(?:api_?)?key)
      |none|null|nil|undefined|true|false|yes|no|n/a|tbd|todo|str|string|secretstr|bytes|required|optional|redacted|hidden
      |empty|unknown|unset|missing|(?:in)?valid|(?:in)?correct|wrong|expired|changed|reset|rotated|revoked|weak|strong)""",
    re.VERBOSE,
)
# Words with digits in them that describe a secret: "16-character", "SHA-256", a date, a file.
_JARGON = re.compile(
    r"\d+\+?-?(?:char|digit|bit|byte|letter|word|day|hour|min|factor)\w*|\d+-\d\d?|\d{4}-\d\d-\d\d.*|v?\d+(?:\.\d+)+"
    r"|(?:sha|md|aes|rsa|utf|base|argon|pbkdf|oauth|hs|rs|ed|fido|wpa|auth)-?\d+(?:id)?(?:-[a-z]+)?|1password|2fa"
    r"|[\w.-]+\.(?:com|org|net|io|txt|json|ya?ml|env|pem|py|js|md)",
    re.IGNORECASE,
)
_UNLIKE_A_WORD = re.compile(r"\d|\w[!@#$%^&*+=~]+\w|[@#$%^&*+=~]$|[a-z][A-Z][a-z]+[A-Z][a-z]")
_PIN = re.compile(r"\d{4,8}")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{12})(?!0x[\da-fA-F]{40}$)[\w+/=.~-]{16,}")
_MIXED_CASE = re.compile(r"(?=.{20})(?=.*[a-z][A-Z].*[a-z][A-Z])[^/.]*")

_HINTS = (
    *("passw", "passp", "passc", "pass ", "pw", "secret", "token", "key", "credential", "authorization", "cookie"),
    *(" pin ", "curl ", "bearer ", "passe ", "contrase", "woord", "nnwort", " senha", "senord"),
)
_HINTS_BEYOND_ASCII = re.compile("hasło|пароль|密码|パスワード")
_KEY_CHARACTERS = b"abcdefghijklmnopqrstuvwxyz0123456789_-.:/+="
_AS_LETTERS = bytes(byte if chr(byte).islower() and byte < 128 else ord(" ") for byte in range(256))
_AS_KEY_SHAPE = bytes(ord("x" if byte in _KEY_CHARACTERS else " ") for byte in range(256))
_SHORTEST_KEY = b"x" * 15


def _find(text: str) -> Iterator[Span]:
    yield from find_formatted(text)
    yield from (span for span in find_carried(text) if not _STAND_IN.fullmatch(text, *span))
    lowered = text.lower()
    for named in _NAMED_AFTERWARDS.finditer(text) if " pass" in lowered or " api key" in lowered else ():
        if _is_unlike_a_word(named["value"]) and not _is_harmless(named["value"]):
            yield named.span("value")
    position = 0
    while naming := _NAMING.search(text, position):
        span = _named_secret(text, naming)
        if span:
            yield span
        position = span[1] if span else naming.end("noun")


def _named_secret(text: str, naming: re.Match[str]) -> Span | None:
    start = naming.end()
    if quoted := _QUOTED.match(text, start):
        span = quoted.span(quoted.lastindex or 0)
        return span if _is_secret(text, naming, span, quoted=True) else None
    # Only a value that has been accepted is read to its end, so that rejected ones cost a bounded time each.
    glimpse = _unquoted(text, start, start + _GLIMPSE)
    return _unquoted(text, start, len(text)) if _is_secret(text, naming, glimpse, quoted=False) else None


def _unquoted(text: str, start: int, limit: int) -> Span:
    match = _UNQUOTED.match(text, start, limit)
    token = match[0] if match else ""
    value = token.rstrip(_TRAILING_PUNCTUATION)
    closes_its_own_bracket = "(" in value and token.startswith(")", len(value))
    return start, start + len(value) + closes_its_own_bracket


def _is_secret(text: str, naming: re.Match[str], span: Span, *, quoted: bool) -> bool:
    value = text[span[0] : span[1]]
    if len(value) < 3 or _is_harmless(value):
        return False
    name = as_words(text[max(0, naming.start() - 24) : naming.end("noun")])
    if not _CERTAIN_NAME.search(name):
        return _suits_vague_name(name, value, is_bare=bool(naming["bare"]))
    if naming["bare"]:
        is_option = text.endswith("--", 0, naming.start())
        return (is_option and value[0] != "-") or (
            _is_unlike_a_word(value) and len(value) > 5 and (not value.isdecimal() or name.endswith("code"))
        )
    if quoted or _is_unlike_a_word(value):
        return True
    # A plain word counts only where the syntax is that of a setting.
    return naming[0].endswith("=") or bool(naming["sign"] and _END_OF_LINE.match(text, span[1]))


def _is_harmless(value: str) -> bool:
    return bool(_STAND_IN.fullmatch(value) or _JARGON.fullmatch(value))


def _is_unlike_a_word(value: str) -> bool:
    return len(value) > 3 and _UNLIKE_A_WORD.search(value) is not None


def _suits_vague_name(name: str, value: str, *, is_bare: bool) -> bool:
    """A "token" may be a word and a "key" may be an id, so here the value itself must look the part."""
    noun = name.rpartition(" ")[2]
    if _HARMLESS_NAME.search(name):
        return False
    if noun == "pin":
        return _PIN.fullmatch(value) is not None
    if is_bare and not (_MIXED_CASE.fullmatch(value) or noun in ("pw", "pwd")):
        return False
    if noun == "key":
        return bool(_RANDOM.fullmatch(value) and _MIXED_CASE.fullmatch(value))
    if noun in ("pw", "pwd"):
        return _is_unlike_a_word(value)
    return bool(_POSSIBLE_NAME.search(name) and _RANDOM.fullmatch(value))


def _covers(path: tuple[str, ...], value: str) -> bool:
    name = path[-1]
    if value.lower() in ("yes", "no", "true", "false"):
        return False
    if name in ("secret", "secrets", "authorization") or any(map(_CERTAIN_NAME.search, path)):
        return True
    if not _POSSIBLE_NAME.search(name) or _HARMLESS_NAME.search(name) or _is_harmless(value[:_GLIMPSE]):
        return False
    return len(value) > 5 and " " not in value and not (value.isalpha() or value.isdecimal())


def _may_match(text: str) -> bool:
    """Byte tables and substring searches take a tenth of the time of any pattern."""
    data = f" {text} ".encode(errors="ignore")
    letters = data.translate(_AS_LETTERS).decode()
    if any(map(letters.__contains__, _HINTS)) or _SHORTEST_KEY in data.translate(_AS_KEY_SHAPE) or "://" in text:
        return True
    return not text.isascii() and _HINTS_BEYOND_ASCII.search(text) is not None


DETECTOR = Detector(_find, _may_match, _covers)
