"""What CLDR does not say of each language. `table.py` explains the fields."""

from speechqueue.jobs.text.locales.tables import chinese, french, german, russian, spanish

TABLES = {
    "de": german.TABLE,
    "es": spanish.TABLE,
    "fr": french.TABLE,
    "ru": russian.TABLE,
    "zh": chinese.TABLE,
}
