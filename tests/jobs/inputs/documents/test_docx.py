import pytest

from speechqueue.domain.errors import InputError
from support.files import jobs, read, zipped

NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
)
STYLES = """
<w:docDefaults><w:rPrDefault><w:rPr><w:lang w:val="de-DE" w:eastAsia="zh-CN"/></w:rPr>
</w:rPrDefault></w:docDefaults>
<w:style w:styleId="berschrift1"><w:name w:val="heading 1"/></w:style>
<w:style w:styleId="Outline"><w:name w:val="Outline"/>
<w:pPr><w:outlineLvl w:val="0"/></w:pPr></w:style>
<w:style w:styleId="Mine"><w:name w:val="Mine"/><w:basedOn w:val="Outline"/></w:style>
<w:style w:styleId="Secret"><w:name w:val="Secret"/><w:rPr><w:vanish/></w:rPr></w:style>
<w:style w:styleId="TOC1"><w:name w:val="toc 1"/></w:style>"""
RELATIONSHIPS = """<Relationships><Relationship Target="word/document.xml"
Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/>
</Relationships>"""


def docx(*blocks):
    body = "".join(blocks)
    return zipped(
        {
            "_rels/.rels": RELATIONSHIPS,
            "word/document.xml": f"<w:document {NAMESPACES}><w:body>{body}</w:body></w:document>",
            "word/styles.xml": f"<w:styles {NAMESPACES}>{STYLES}</w:styles>",
        }
    )


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(*runs, style="", properties=""):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{properties}</w:pPr>{"".join(runs)}</w:p>'


def row(*cells, properties=""):
    inside = "".join(f"<w:tc><w:tcPr/>{paragraph(run(cell))}</w:tc>" for cell in cells)
    return f"<w:tr><w:trPr>{properties}</w:trPr>{inside}</w:tr>"


UP = '<w:vertAlign w:val="superscript"/>'
HALF = """<m:f><m:fPr/><m:num><m:r><m:t>1</m:t></m:r></m:num>
<m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"""


@pytest.mark.parametrize(
    ("inside", "text", "left_out"),
    [
        (
            f"<w:del><w:r><w:delText>40</w:delText></w:r></w:del><w:ins>{run('25')}</w:ins>",
            "25",
            "",
        ),
        (f"<w:moveFrom>{run('40')}</w:moveFrom><w:moveTo>{run('25')}</w:moveTo>", "25", ""),
        (
            run("4", "<w:strike/>") + run("0", "<w:dstrike/>") + run("25"),
            "25",
            "1 struck-out passage",
        ),
        (
            run("25", '<w:strike w:val="0"/><w:rPrChange><w:rPr><w:strike/></w:rPr></w:rPrChange>'),
            "25",
            "",
        ),
        (
            run("4", "<w:vanish/>") + run("0", '<w:rStyle w:val="Secret"/>') + run("25"),
            "25",
            "2 hidden passages",
        ),
        (
            run("20") + f'<w:r><w:rPr>{UP}</w:rPr><w:footnoteReference w:id="5"/></w:r>',
            "20",
            "1 note",
        ),
        (
            run("20") + '<w:r><w:endnoteReference w:customMarkFollows="1"/><w:t>5</w:t></w:r>',
            "20",
            "1 note",
        ),
        (run("10") + run("1", UP) + run("2", UP), "10¹²", ""),
        (
            f"<w:r><w:instrText>DATE</w:instrText></w:r><w:fldSimple>{run('25')}</w:fldSimple>",
            "25",
            "",
        ),
        (
            "<w:r><w:t>2</w:t><w:br/><w:t>4</w:t><w:tab/><w:t>&lt;b&gt;</w:t></w:r>",
            "2\u20284 <b>",
            "",
        ),
        (run("5 ") + '<w:r><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t></w:r>', "5 µg", ""),
        (f"<m:oMath>{HALF}</m:oMath>", "1⁄2", ""),
        ("<m:oMath><m:nary><m:e/></m:nary></m:oMath>", "…", "1 complex formula"),
    ],
)
def test_it_reads_as_word_shows_it_with_its_changes_accepted(inside, text, left_out):
    manifest = read("a.docx", docx(paragraph(run("Pay "), inside, run(" now."))))
    assert jobs(manifest) == [{"id": "a", "text": f"Pay {text} now."}]
    assert manifest.warnings == ([f"a.docx: not spoken: {left_out}"] if left_out else [])


def test_paragraphs_and_rows_follow_their_tracked_changes_and_drop_caps():
    content = docx(
        paragraph(run("W"), properties='<w:framePr w:dropCap="drop"/>'),
        paragraph(run("hen it "), properties="<w:rPr><w:del/></w:rPr>"),
        paragraph(run("rang.")),
        f"<w:tbl>{row('Oban', '5')}{row('Mull', '9', properties='<w:del/>')}</w:tbl>",
    )
    assert jobs(read("-", content))[0]["text"] == "When it rang.\n\nOban, 5"


def test_headings_of_any_style_start_chapters_and_the_contents_are_marked():
    content = docx(
        paragraph(run("Eins 3"), style="TOC1"),
        paragraph(run("Eins"), style="berschrift1"),
        paragraph(run("Text.")),
        paragraph(run("Zwei"), style="Mine"),
        paragraph(run("Text.")),
    )
    assert [(job.id, job.title, job.part) for job in read("a.docx", content).requests] == [
        ("a/001", None, "contents"),
        ("a/002", "Eins", None),
        ("a/003", "Zwei", None),
    ]


@pytest.mark.parametrize(
    ("runs", "language"),
    [
        (run("Guten Tag"), "de-DE"),
        (run("Tag, ") + run("said the keeper", '<w:lang w:val="en-GB"/>'), "en-GB"),
        (run("今天天气很好"), "zh-CN"),
    ],
)
def test_its_language_is_that_of_most_of_its_text(runs, language):
    assert read("a.docx", docx(paragraph(runs))).requests[0].declared_languages == (language,)


def test_a_locked_document_is_refused_by_its_cause():
    with pytest.raises(InputError, match=r"a\.docx: is locked with a password"):
        read("a.docx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500))
