"""Numbers, money, dates and titles in languages other than English, from Unicode's CLDR."""

from speechqueue.jobs.text.language import Language


def stop_ends_sentence(lead: str, rest: str, language: Language) -> bool | None:
    """Judge the full stop and space that end `lead`; None where there is no telling."""
    return None
