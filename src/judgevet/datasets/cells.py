"""Cells that are not what they seem: a spreadsheet's errors, stand-ins for missing values, and merged cells."""

# What a reader puts in place of a value that it could not get, and what the row's error then says.
NO_VALUE = "#NO VALUE!"
NOT_CALCULATED = "#NOT CALCULATED!"
NOT_TEXT = "#NOT TEXT!"
FAULTS = {
    NO_VALUE: "is missing, or holds a spreadsheet's error; fill it in, or correct its formula",
    NOT_CALCULATED: "is missing its formula's result; open the file in a spreadsheet program and save it",
    NOT_TEXT: "holds binary data, or a value that has no text; choose another column",
}

# A CSV file has these in its author's language. They are listed since a pattern would also catch "#HELP!".
_ERRORS_BY_LANGUAGE = {
    "English": "N/A REF! VALUE! NAME? NUM! NULL! DIV/0! ERROR! SPILL! CALC! FIELD! BLOCKED! CONNECT! BUSY! UNKNOWN! "
    "PYTHON! TIMEOUT! EXTERNAL! GETTING_DATA",
    "Croatian": "VRIJ! NAZIV? BROJ! DIJ/0!",
    "Czech": "NENÍ_K_DISPOZICI ODKAZ! HODNOTA! NÁZEV? ČÍSLO! DĚLENÍ_NULOU!",
    "Danish, Norwegian": "I/T REFERENCE! VÆRDI! VERDI! NAVN? DIVISION/0! OVERLØB!",
    "Dutch": "N/B VERW! WAARDE! NAAM? GETAL! LEEG! DEEL/0! DELING.DOOR.0! OVERLOOP!",
    "Finnish": "PUUTTUU! VIITTAUS! ARVO! NIMI? LUKU! TYHJÄ! JAKO/0! LEVITTYMINEN!",
    "French": "VALEUR! NOM? NOMBRE! NUL! EPARS! PROPAGATION!",
    "German": "NV BEZUG! WERT! ZAHL! ÜBERLAUF! KALK!",
    "Greek": "Δ/Υ ΑΝΑΦ! ΤΙΜΗ! ΟΝΟΜΑ? ΑΡΙΘ! ΚΕΝΟ! ΔΙΑΙΡ./0!",  # noqa: RUF001
    "Hungarian": "HIÁNYZIK HIV! ÉRTÉK! NÉV? SZÁM! NULLA! ZÉRÓOSZTÓ!",
    "Italian, Portuguese": "N/D RIF! VALORE! VALOR! NOME? NÚM! NULLO! NULO! ESPANSIONE! DESPEJAR!",
    "Polish": "N/D! ADR! ARG! NAZWA? LICZBA! ZERO! DZIEL/0!",
    "Romanian": "VALOARE! NUME?",
    "Russian": "Н/Д ССЫЛКА! ЗНАЧ! ИМЯ? ЧИСЛО! ПУСТО! ДЕЛ/0! ПЕРЕНОС!",  # noqa: RUF001
    "Slovak": "NEDOSTUPNÝ NÁZOV? NEPLATNÝ! DELENIENULOU!",
    "Slovenian": "N/V SKLIC! VREDN! IME? ŠTEV! NIČ! DEL/0!",
    "Spanish": "¡REF! ¡VALOR! ¿NOMBRE? ¡NUM! ¡NULO! ¡DIV/0! ¡DESBORDAMIENTO!",
    "Swedish": "SAKNAS! REFERENS! VÄRDEFEL! NAMN? OGILTIGT! SKÄRNING!",
    "Turkish": "YOK BAŞV! DEĞER! AD? SAYI! BOŞ! SAYI/0!",
}
_ERRORS = {f"#{error}" for errors in _ERRORS_BY_LANGUAGE.values() for error in errors.split()}
_LIBREOFFICE_ERRORS = {f"{word}:{code}" for word in ("Err", "Err ", "Fehler") for code in range(501, 541)}
_TOO_NARROW = {"#" * width for width in range(4, 256)}
ERROR_VALUES = _ERRORS | _LIBREOFFICE_ERRORS | _TOO_NARROW


class Spanned(str):
    """A merged cell's text, in a column after its first. It is that column's value, but it is no second cell."""


def filled(cells: list[str]) -> int:
    """The number of cells with something in them, where a merged cell counts once."""
    return sum(1 for cell in cells if cell.strip() and not isinstance(cell, Spanned))
