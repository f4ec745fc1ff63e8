import pytest

from speechqueue.domain.errors import InputError
from speechqueue.jobs.inputs.files import Upload
from speechqueue.jobs.inputs.lexicons import read_lexicon
from speechqueue.jobs.inputs.reader import read_inputs
from support.files import jobs, read


@pytest.mark.parametrize(
    ("language", "encoding", "text"),
    [
        ("pl_PL", "cp1250", "Proszę czekać na połączenie."),
        ("cs_CZ", "cp1250", "Prosím, čekejte."),
        ("tr_TR", "cp1254", "Lütfen bekleyiniz, bağlanıyor."),
        ("ru_RU", "cp1251", "Да"),
        ("el_GR", "cp1253", "Καλημέρα"),
        ("zh_CN", "gbk", "今天天气很好。"),
        ("zh_TW", "big5", "今天天氣很好。"),
        ("Japanese", "cp932", "こんにちは世界"),
        ("en_US", "cp1252", "£5"),
        ("es_ES", "cp1252", "Sí."),
        ("es_ES", "cp1252", "¿Qué tal? ¡Olé!"),
        ("de_DE", "cp1252", "„Gruß“ und Größe"),
        ("fr_FR", "cp1252", "«\xa0Où est le café\xa0»"),
        (None, "cp1252", "café"),
        ("ru_RU", "utf-8", "Größe"),
        ("en_US", "utf-16-le", "Hello there"),
        ("en_US", "utf-8", "\x1b[31mred\x1b[0m"),
    ],
)
def test_a_file_is_unicode_or_in_the_code_page_of_its_language(language, encoding, text):
    manifest = read("a.csv", f"id;text\na;{text}".encode(encoding), language)
    assert jobs(manifest) == [{"id": "a", "text": text}]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Привет, как дела? Хорошо"),
        ("cp1251", "Да"),
        ("koi8-r", "Привет, как дела?"),
        ("cp1253", "Καλημέρα κόσμε"),
        ("gbk", "你好"),
        ("big5", "今天天氣很好"),
        ("cp932", "こんにちは世界"),
        ("cp1255", "שלום עולם"),
    ],
)
@pytest.mark.parametrize("language", ["en_US", "pl_PL"])
def test_another_script_is_never_read_as_latin_gibberish(encoding, text, language):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read("a.csv", f"id,text\na,{text}".encode(encoding), language)


@pytest.mark.parametrize("stray", ["It costs £5.", "It’s late."])
@pytest.mark.parametrize(
    "text", ["We met at the café.", "“It’s déjà vu,” she said — à Paris.", "Größe", "Привет, мир."]
)
def test_utf_8_with_a_stray_legacy_byte_is_mended(text, stray):
    content = f"{text}\n".encode() * 3 + stray.encode("cp1252")
    assert jobs(read("a.txt", content))[0]["text"] == f"{text}\n" * 3 + stray


def test_text_that_was_saved_twice_over_is_mended():
    assert jobs(read_inputs("At the cafÃ©, itâ€™s late."))[0]["text"] == "At the café, it’s late."


def test_a_rows_own_voice_gives_the_code_page():
    def texts(rows, encoding):
        upload = Upload("a.csv", f"voice;text\n{rows}".encode(encoding))
        manifest = read_inputs(upload, language_of=lambda row: row and row.voice)
        return [job["text"] for job in jobs(manifest)]

    assert texts("en;Hello\npl;Połączenie", "cp1250") == ["Hello", "Połączenie"]
    assert texts("ru;Привет", "cp1251") == ["Привет"]
    with pytest.raises(InputError, match="different code pages"):
        texts("de;Grüße\npl;Połączenie", "cp1250")


def test_a_lexicon_is_read_in_the_same_code_page(tmp_path):
    (tmp_path / "a.csv").write_bytes("zł;złotych".encode("cp1250"))
    assert read_lexicon(tmp_path / "a.csv", "pl_PL") == {"zł": "złotych"}
