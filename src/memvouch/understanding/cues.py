"""Wordings that hint at what kind of statement a sentence is. Fitted weights decide how much each counts.

A list lets the models learn once what "for the weekend" and "until Friday" have in common, which they would otherwise
need examples of each for.
"""

import re

_SPAN = r"(?:minute|hour|day|night|week|weekend|fortnight|month|summer|winter|term|holiday|while|bit)s?"
_PEOPLE = r"""(?:friend|mate|buddy|pal|colleague|coworker|neighbou?r|boss|client|customer|guest|cousin|aunt|uncle|niece
    |nephew|sister|brother|mum|mom|mother|dad|father|parent|in-law|gran\w*|wife|husband|partner|son|daughter|ex)s?"""

_CUES = (
    # A change.
    r"""now|nowadays|these\ days|lately|any\ ?more|no\ longer|no\ more|instead|used\ to
      |from\ (?:here|today|this|next)
      |as\ of|for\ good|officially|finally|new|switch(?:ed)?|swapped|moved|changed|replaced|migrated|upgraded|raised
      |lowered|pushed|slipped|postponed|rescheduled|renamed|cancell?ed|quit|stopped|dropped|ditched|sold|left|gone
      |(?:gave|given|went)\ (?:up|down|back)|(?:broke|split)\ up|(?:took|taken|handed)\ over
      |first\ (?:day|week|night)""",
    # A bounded time, or a single occasion.
    rf"""(?:just|only)\ (?:for|this|the\ once)
      |for\ (?:a|an|one|the|two|three|four|five|ten|\d+|a\ few)\ (?:\w+\ )?{_SPAN}
      |(?:this|next)\ (?:week|weekend|once|time)|for\ (?:now|fun|one|today)|today|tonight|till?|until|while|once|one-off
      |temporar\w+|borrow\w*|lent|loaner|rental|hired?|tried|trying\ out|trial|test|visiting|staying|covering|minding
      |looking\ after|stand-in|on\ (?:holiday|vacation)""",
    # What has not happened.
    r"""maybe|perhaps|might|would|wish|dream\w*|some\ ?day|one\ day|tempt\w+|nearly|almost|considering|wonder\w*|if
      |think(?:ing|s)?\ (?:about|of)|thought\ about|wants?\ to|hop(?:e|ing)|fancy|jok\w+|decided\ (?:against|not)""",
    # Somebody else.
    rf"""{_PEOPLE}|his|her|their|theirs|he|she|someone|somebody|some\ \w+|a\ (?:guy|man|woman|girl|bloke)|next\ door
      |other|another|rival|competitor|vendor""",
    # The distant past.
    r"years\ ago|back\ (?:in|when|then)|when\ i\ was|as\ a\ (?:kid|child|student|teen\w*)|grew\ up|old|19\d\d",
    # One thing beside another.
    r"also|too|as\ well|second|spare|extra|backup|on\ the\ side",
    # The speaker alone, and not a group.
    r"i|im|ive|my|me",
    # One value in place of another.
    r"""from(?:\ \S+){1,4}\ (?:to|into|onto)|instead|rather\ than|in\ (?:place|favou?r)\ of|\w+,\ not|\w+\ ?->\ ?\w+
      |(?:up|down|back|forward|over)\ to""",
)
_PATTERNS = [re.compile(rf"\b(?=\w)(?:{cue})\b", re.VERBOSE) for cue in _CUES]
CHANGING, BOUNDED, UNREAL, OTHERS, LONG_AGO, BESIDES, PERSONAL, IN_PLACE = (1 << bit for bit in range(len(_CUES)))

_GIVEN_UP = re.compile(
    r"""\b(?: used\ to | no\ longer | no\ more | instead\ of | (?:rather|more)\ than | not | \w+n['’]t | dont
          | from (?=[^,;.]{1,60}\ to\b) | off | (?:replac|swapp|stopp|dropp|ditch|remov|cancel)\w*
          | quit | sold | left | gave\ up | done\ with )
        (?: \ (?:need|want|have|plan)\ to\b )?
        ( (?:\ (?!(?:but|to|with|now|for|because|and\ i)\b) [^\s,;.!?]+){1,12} )""",
    re.VERBOSE,
)
_ATTITUDE = re.compile(
    r"\b(?:really|actually|absolutely|quite|much|lately|any ?more|think|thought"
    r"|(?:dis)?lik|lov|enjoy|prefer|hat|us)(?:e|ed|ing)?\b"
)


def cues(text: str) -> int:
    """Returns a bit for each kind of cue that the text has."""
    lower = text.lower()
    return sum(1 << bit for bit, pattern in enumerate(_PATTERNS) if pattern.search(lower))


def given_up(text: str) -> str:
    """Returns the words for what a sentence seems to give up: "jazz" for "I used to love jazz, but now it bores me"."""
    return _ATTITUDE.sub("", "".join(_GIVEN_UP.findall(text.lower())))
