"""A letter without its greeting and its signature.

Those take up much of a short letter's embedding. With them, a letter on any subject looks like the examples, and a
bare message on their own subject does not.
"""

import re

_GREETINGS = (
    "hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening|day)|to whom it may concern"
    "|hallo|guten (?:morgen|tag|abend)|sehr geehrte[rs]?|liebe[rs]?|moin|servus|grüezi|grüß gott"
    "|bonjour|bonsoir|salut|madame|monsieur|cher|chère|hola|buen[oa]s (?:días|tardes|noches)|estimad[oa]s?"
    "|ciao|salve|buongiorno|buonasera|gentil[ei]|olá|bom dia|boa (?:tarde|noite)|prezad[oa]s?"
    "|beste|geachte|goede(?:morgen|middag|navond)|hej|hei|dzień dobry|witam|szanown[ia]|здравствуйте|добрый день"
)
_CLOSINGS = (
    r"(?:\w+ ){0,2}(?:regards|wishes|thanks)|thank you|best|cheers|(?:yours )?(?:sincerely|faithfully|truly)"
    r"|(?:\w+ ){0,2}(?:gr(?:üß|üss|uß|uss)(?:en?)?)|mfg|lg|vg|(?:vielen |besten )?danke?|hochachtungsvoll"
    r"|(?:bien )?cordialement|bien à vous|merci|(?:un )?saludos?|atentamente|gracias|(?:\w+ )?saluti|grazie"
    r"|atenciosamente|cumprimentos|obrigad[oa]|(?:\w+ ){0,2}groet(?:en)?|(?:\w+ ){0,2}(?:hälsningar|hilsen)|mvh"
    r"|sent from my|von meinem \w+ gesendet|envoyé de mon|enviado desde mi"
    r"|pozdrawiam|z poważaniem|с уважением"  # noqa: RUF001
)
_GREETING = re.compile(rf"(?im)^(?:{_GREETINGS})((?: [^\s,!?:]+){{0,5}}?)(?:,\s+|[!:]?[ \t\r]*\n\s*)")
_CLOSING = re.compile(rf"(?i)(?:(?<=[\n.!?])|(?<=[.!?] ))(?:{_CLOSINGS})(?:[,.!]|(?=\s)|\Z)")
_IN_NAMES = frozenset(
    """all and customer everyone folks guys madam of or service sir sirs support team the there zusammen und von van
    der de da di à et tous a todos e y iPhone iPad""".split()  # noqa: SIM905
)
_OPENING_CHARACTERS, _SIGNATURE_CHARACTERS = 200, 300


def without_courtesies(text: str) -> str:
    """A greeting may follow a subject line."""
    closings = _CLOSING.finditer(text, max(1, len(text) - _SIGNATURE_CHARACTERS))
    body = text[: next((each.start() for each in closings if _only_names(text[each.end() :])), None)]
    if (greeting := _GREETING.search(body, 0, _OPENING_CHARACTERS)) and _only_names(greeting[1]):
        body = body[: greeting.start()] + body[greeting.end() :]
    return text if body == text else body.strip() or text


def _only_names(text: str) -> bool:
    """Names, titles, addresses and numbers. Any other word may be part of the message."""
    words = (word.strip(",.!?:;()") for word in text.split())
    return all(
        word in _IN_NAMES or not word.isalpha() or (word[0].isupper() and (len(word) <= 3 or not word.isupper()))
        for word in words
    )
