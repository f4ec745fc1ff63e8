"""Bytes to text. A file is Unicode, or else in the legacy code page of its language."""

import re
from contextlib import suppress

from speechqueue.domain.errors import InputError
from speechqueue.jobs.text.language import parse_language

DEFAULT_CODE_PAGE = "cp1252"
_LATIN_PAGES = {
    "cp1250": "bs cs hr hu pl ro sk sl sq",
    "cp1254": "az tr",
    "cp1257": "et lt lv",
    "cp1258": "vi",
}
_OTHER_PAGES = (
    {"cp1251": "be bg kk ky mk mn ru sr uk", "cp1253": "el"}
    | {"cp1255": "he", "cp1256": "ar fa ur"}
    | {"cp874": "th", "cp932": "ja", "cp949": "ko", "gb18030": "zh", "big5hkscs": "zh-hk zh-tw"}
)
_PAGES = {
    language: page
    for page, languages in (_LATIN_PAGES | _OTHER_PAGES).items()
    for language in languages.split()
}
UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# Bytes that are no UTF-8, and make up a word by themselves. An accent stands among ASCII letters.
_FOREIGN_WORD = re.compile(
    "[\udcb0-\udcff](?<![A-Za-z].)[\udca1-\udcff]+(?![A-Za-z])|[\udc80-\udcff]{4}"
)


def code_page_of(language: str | None) -> str:
    """Return the code page that Windows saves a language in, where it does not use Unicode."""
    found = parse_language(language)
    return _PAGES.get(f"{found.code}-{found.region}") or _PAGES.get(found.code, DEFAULT_CODE_PAGE)


def legacy_encoding(label: str) -> str | None:
    """The legacy encoding that a web page means by `label`."""
    from chardet.registry import lookup_encoding
    from webencodings import lookup

    name = (found := lookup(label)) and lookup_encoding(found.codec_info.name)
    return None if name in UNICODE else name


def detect(data: bytes, code_page: str) -> str:
    """The encoding of `data`: one of `UNICODE`, `code_page`, or that of another script."""
    import chardet

    other_scripts = () if code_page in _OTHER_PAGES else _OTHER_PAGES
    found = chardet.detect(
        data + b"\n\n",  # Or a last legacy byte would pass for UTF-8 that was cut off.
        max_bytes=len(data) + 2,
        include_encodings=[*UNICODE, code_page, *other_scripts],
        no_match_encoding=code_page,
        compat_names=False,
    )["encoding"]
    if found in _OTHER_PAGES and not _FOREIGN_WORD.search(data.decode(errors="surrogateescape")):
        return code_page  # chardet takes a short `Sí.` for Greek.
    return found or "utf-8"  # It takes a terminal's colour codes for binary data.


def decode(data: bytes, name: str, code_page: str, encoding: str) -> str:
    """The text, with every line ending as a newline. `encoding` is what `detect` gave."""
    if encoding in (*UNICODE, code_page):
        with suppress(UnicodeDecodeError):
            return data.decode(_codec(encoding)).replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(
        f"{name}: not text in UTF-8, UTF-16 or {code_page}, the code page of its job's language; "
        "save it as UTF-8"
    )


def _codec(encoding: str) -> str:
    """Choose the codec for `encoding`, keeping the bytes that Windows leaves undefined.

    A UTF-8 file with one legacy byte is read in its code page, and mended when it is cleaned. That
    needs those bytes, which ftfy's sloppy codecs keep.
    """
    if encoding.startswith("cp125"):
        import ftfy.bad_codecs  # noqa: F401

        return f"sloppy-{encoding}"
    return encoding
