"""Cleaning text once, as it enters, so that all later code can store and encode it."""


def clean(text: str) -> str:
    """Mend UTF-8 that was read in a code page, as in `cafÃ©`, and replace what cannot be stored.

    PostgreSQL refuses NUL, and UTF-8 has no place for half of a surrogate pair.
    """
    if not text.isascii():
        from ftfy import fix_encoding
        from ftfy.fixes import fix_surrogates

        # A line at a time, since a file may have been joined from two.
        text = "\n".join(map(fix_encoding, fix_surrogates(text).split("\n")))
    return text.replace("\0", " ")


def clean_prose(text: str | None) -> str | None:
    """Clean a description or instructions, so that equal words give equal audio. Blank is None."""
    return "\n".join(clean(text or "").strip().splitlines()) or None
