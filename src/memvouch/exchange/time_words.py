"""The words in dates: the names of months, of parts of the day, and of time zones."""

from memvouch.text.folding import normalize

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905

_OTHER_MONTHS = (
    "januar/jänner februar märz/maerz/mrz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre/setiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "januari februari maart/mrt april mei juni juli augustus september oktober november december",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
)

# By the first of the twelve hours in which each word is used. So "1 at night" is 01:00, and "11 at night" is 23:00.
_PARTS_OF_DAY = {
    0: "am, in the morning, morgens, vorm, matin, de la mañana, de la madrugada, da manhã, da madrugada, di mattina, "
    "’s ochtends, öö, pagi, ص, 上午, 早上, 清晨, 凌晨, 午前, 오전",
    7: "noon, mittags, midi, del mediodía, meio-dia, siang, 中午",
    12: "pm, in the afternoon, in the evening, nachm, abends, après-midi, soir, de la tarde, da tarde, di pomeriggio, "
    "di sera, ’s middags, ’s avonds, ös, sore, م, 下午, 傍晚, 午後, 오후",
    18: "at night, midnight, nachts, mitternacht, minuit, de la noche, da noite, meia-noite, di notte, ’s nachts, "
    "malam, 晚上, 午夜",
}  # fmt: skip

# Each zone's offset. Those that mean different zones in different countries have none.
ZONES = {
    "Z": "Z", "UTC": "Z", "GMT": "Z", "EST": "-05:00", "EDT": "-04:00", "CDT": "-05:00", "MST": "-07:00",
    "MDT": "-06:00", "PST": "-08:00", "PDT": "-07:00", "WET": "+00:00", "WEST": "+01:00", "CET": "+01:00",
    "CEST": "+02:00", "MEZ": "+01:00", "MESZ": "+02:00", "EET": "+02:00", "EEST": "+03:00", "JST": "+09:00",
    "KST": "+09:00", "AEST": "+10:00", "AEDT": "+11:00", "AST": None, "BST": None, "CST": None, "IST": None,
}  # fmt: skip


def month_named(word: str) -> int:
    """Returns the number of the month with this name or abbreviation, or 0 if there is none, or several."""
    start = _letters(word)
    months = {number for name, number in _MONTH_NUMBERS.items() if name.startswith(start)}
    return months.pop() if len(months) == 1 and len(start) >= 3 else 0


def hour_of_day(hour: int, part_of_day: str) -> int | None:
    """Turns an hour such as 3 "p.m." into 15. Returns None if the words are no known part of the day."""
    first = _FIRST_HOURS.get(_letters(part_of_day))
    if first is None:
        return None
    return hour if hour > 12 else (first + (hour - first) % 12) % 24


def _letters(words: str) -> str:
    """Returns the letters alone, in lower case and without accents."""
    return "".join(filter(str.isalpha, normalize("NFKD", words.lower())))


_MONTH_NUMBERS = {
    _letters(name): number
    for months in (MONTHS, *map(str.split, _OTHER_MONTHS))
    for number, names in enumerate(months, 1)
    for name in names.split("/")
}
_FIRST_HOURS = {_letters(words): first for first, listed in _PARTS_OF_DAY.items() for words in listed.split(", ")}
