"""Pieces of regular expressions for dates and times, as they stand in lower-case text."""

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? )?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE = (
    rf"{_WEEKDAY}(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}"
    rf"|(?:{_DAY}\.?[ -]{_MONTH}|{_MONTH} {_DAY})(?:,?[ -]\d{{4}})?)"
)
_ZONE = r"(?: ?[ap]\.?m\b\.?)?(?: ?(?:z|utc|gmt|[a-z]{1,2}[sd]t|[ce]et)\b)?(?: ?[+-]\d\d:?\d\d)?"
TIME = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d{{1,9}})?)?{_ZONE}"
EXACT_TIME = rf"\d\d?:\d\d:\d\d(?:[.,]\d{{1,9}})?{_ZONE}"
_AT = r"(?:t|,? (?:at |- )?)"
MOMENT = rf"(?:{DATE}{_AT}{TIME}(?: \d{{4}})?|{TIME}(?:,? (?:on )?{DATE})?|\d{{10,13}}(?:\.\d{{1,9}})?)"
EXACT_MOMENT = rf"(?:{DATE}{_AT}{EXACT_TIME}(?: \d{{4}})?|{EXACT_TIME},? (?:on )?{DATE})"
