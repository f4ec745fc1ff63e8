"""What is read of a page. Each case is tried as a web page and as an EPUB's."""

import re

import pytest

from speechqueue.domain.errors import InputError
from support.files import epub, jobs, read, xhtml
from support.text import spoken

CSS = """<style>
@namespace epub "http://www.idpf.org/2007/ops";
.gone, div > .deep, [epub|type~="x"] { display: none }
.gone.back { display: block }
.up { vertical-align: super } .old { text-decoration: red line-through }
.nudged { font-size: 0.58em; position: relative; top: -0.33em }
.side { float: right } .verse span { display: block } .cap { float: left; display: block }
.ink::after { display: none } @media print { .ink { display: none } } a:::b { display: none }
</style>"""


@pytest.fixture(params=["html", "epub"])
def page(request):
    def read_page(body):
        content = xhtml(body, CSS) if request.param == "html" else epub({"a.xhtml": body}, head=CSS)
        manifest = read(f"a.{request.param}", content)
        (job,) = jobs(manifest)
        left_out = "".join(warning.partition("not spoken: ")[2] for warning in manifest.warnings)
        return job["text"].replace("\n\n", " ¶ ").replace("\u2028", " / "), left_out

    return read_page


@pytest.mark.parametrize(
    "mark",
    [
        '<sup><a href="#n">5</a></sup>',
        '<a href="#n"><sup>5</sup></a>',
        '<a href="#n">5</a>',
        '<a class="up" href="notes.xhtml">5</a>',
        '<a href="#n">[5]</a>',
        ' <a href="#n">[5]</a>',
        ' [<a href="#n">5</a>]',
        '<sup>[<a href="#n">5</a>]</sup>',
        '<sup><a href="#n">5</a>, <a href="#m">6</a></sup>',
        '<sup><a href="#n">iv</a></sup>',
        '<a href="#n">*</a>',
        '<a href="#n">⁵</a>',
        ' <a href="#footnote-5">5</a>',
        '<a role="doc-noteref" href="#n">note 5</a>',
        '<a href="#n">a</a>',
        "<sup>†</sup>",
        "<sup>[5]</sup>",
    ],
)
def test_a_note_mark_never_joins_a_number(page, mark):
    assert page(f"<p>It had 20{mark} looms.</p>") == ("It had 20 looms.", "1 note mark")


@pytest.mark.parametrize(
    "body",
    [
        'See chapter <a href="#c">4</a>.',
        'See Fig.<a href="#c">4</a> and equation <a href="#e">(2)</a>.',
        'Pages 3–<a href="#c">4</a> cost $<a href="#c">5</a>.',
        '第<a href="#c">4</a>章',
        'Ask <a class="footnote-link" href="#c">the keeper</a>.',
        '<span class="line">1914</span> <span class="inline">5</span>',
        'Soup <span class="side">$5</span> and bread <span class="side">12</span>',
        '<span class="cap">1</span>984',
        '<span class="pagebreak">Then it rained.</span>',
    ],
)
def test_a_number_that_belongs_to_the_sentence_stays(page, body):
    assert page(f"<p>{body}</p>") == (re.sub("<[^>]*>", "", body), "")


@pytest.mark.parametrize(
    "note",
    [
        '<aside epub:type="footnote" id="n"><p>1. Ibid.</p></aside>',
        '<div class="footnote"><p>1. Ibid.</p></div>',
        '<div id="n"><p>1. Ibid.</p></div>',
        '<p><a id="n"></a>1. Ibid.</p>',
        '<p><a id="n" href="#r">[1]</a> Ibid.</p>',
    ],
)
def test_a_note_between_paragraphs_is_left_out_and_counted(page, note):
    text, left_out = page(f'<p id="r">She left.<a href="#n">1</a></p>{note}<p>He stayed.</p>')
    assert text == "She left. ¶ He stayed."
    assert left_out.endswith("1 note paragraph")


@pytest.mark.parametrize(
    ("body", "text", "left_out"),
    [
        ('<p>Go<span class="sidenote">A gloss.</span> on.</p>', "Go on.", "1 note paragraph"),
        ("<p>Go.</p><aside><p>A box.</p></aside>", "Go. ¶ A box.", ""),
        (
            '<p>To the</p><div epub:type="pagebreak">57</div><p>bridge.</p>',
            "To the\nbridge.",
            "1 page number",
        ),
        (
            '<p>To the <span class="pagenum">[Pg xiv]</span>bridge.</p>',
            "To the bridge.",
            "1 page number",
        ),
        ('<p>Go.</p><p class="page-number">– 57 –</p><p>Stop.</p>', "Go. ¶ Stop.", "1 page number"),
        ('<h2 class="pagebreak">2</h2><p>Go.</p>', "2 ¶ Go.", ""),
        ('<div>The flats,<span class="lnum">10</span></div>', "The flats,", "1 line number"),
        ('<p>The flats,<span class="side">15</span></p>', "The flats,", "1 line number"),
        (
            "<p><sup>1</sup>In the start. <sup>2</sup>A void.</p>",
            "In the start. A void.",
            "2 note marks",
        ),
        ('<p>Open.</p><p hidden="hidden">Draft.</p>', "Open.", "1 hidden passage"),
        (
            '<p>Open<b style="DISPLAY : none"> 5</b><i style="visibility:hidden">6</i>.</p>',
            "Open.",
            "2 hidden passages",
        ),
        (
            '<div><p class="gone">A</p><p class="deep">B</p><p epub:type="x">C</p>Open.</div>',
            "Open.",
            "3 hidden passages",
        ),
        ('<p class="gone back">Back.</p><p class="ink deep">Ink.</p>', "Back. ¶ Ink.", ""),
        ("<p>Open.</p><template><p>No.</p></template><noscript>No.</noscript>", "Open.", ""),
        (
            '<p>Pay <s>$40</s> <span class="old">$30</span> <ins>$25</ins>.</p>',
            "Pay $25.",
            "2 struck-out passages",
        ),
        (
            "<h2>Chapter 2<br/>40 Days</h2><p>Out.<br/> <br/>Back.<br/></p>",
            "Chapter 2 / 40 Days ¶ Out. ¶ Back.",
            "",
        ),
        (
            '<p class="verse"><span>Rose 2</span><span>4 thorns<br/></span><span>End</span></p>',
            "Rose 2 / 4 thorns / End",
            "",
        ),
        ("<pre>One line\nwraps.\n\nNext.</pre>", "One line\nwraps. ¶ Next.", ""),
        ('<p><img src="w.png" alt="W"/>hen it rang.</p>', "When it rang.", ""),
        ('<div><img alt="“T"/></div>\n<p>\n HE end.”</p>', "“THE end.”", ""),
        ('<p><img alt="Illustrated capital T"/>HE sea.</p>', "THE sea.", ""),
        ('<p>Go <a id="page_60">60</a>on.</p>', "Go on.", "1 page number"),
        ('<p><img alt="Drop cap I"/> was late.</p>', "I was late.", ""),
        ('<div><img alt="W"/></div><p>WHEN it rang.</p>', "WHEN it rang.", ""),
        ('<div class="dropcap">W</div><p>hen it rang.</p>', "When it rang.", ""),
        ('<p><span class="cap">W</span>hen it rang.</p>', "When it rang.", ""),
        ('<p>A boat.<img alt="A boat"/><svg><text>5</text></svg></p>', "A boat.", "2 pictures"),
        ("<table><tr><td>1 </td><td>2</td></tr><tr><td>3</td></tr></table>", "1, 2 ¶ 3", ""),
    ],
)
def test_a_page_reads_as_it_is_shown(page, body, text, left_out):
    assert page(body) == (text, left_out)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("10<sup>6</sup> cells", "10⁶ cells"),
        ("10<sup>1</sup><sup>2</sup>", "10¹²"),
        ('10<span class="nudged">6</span>', "10⁶"),
        ('O<i style="font-size: 75%; vertical-align: -2px">2</i>', "O₂"),
        ('<b style="font-size: 3em; vertical-align: 2px">1</b>984', "1984"),
        ('2<span class="up">10</span> and 10<sup>−3</sup>', "2¹⁰ and 10⁻³"),
        ("5 m<sup>2</sup>, (x+1)<sup>2</sup>, mol<sup>-1</sup>", "5 m², (x+1)², mol⁻¹"),
        (
            "e<sup>x</sup>, 2<sup>n</sup>, 10<sup>1.5</sup>, a<sup>k+1</sup>",
            "e^x, 2ⁿ, 10^1.5, a^(k+1)",
        ),
        (
            "the 21<sup>st</sup>, M<sup>me</sup>, XIX<sup>e</sup>, 1.<sup>o</sup>",
            "the 21st, Mme, XIXe, 1.º",
        ),
        ("H<sub>2</sub>O and x<sub>max</sub>", "H₂O and x max"),
        ("3<sup>1</sup>/<sub>2</sub> cups", "3 1⁄2 cups"),
        ("$9<sup>99</sup> for <sup>14</sup>C", "$9.99 for 14 C"),
        (
            "in 1931<sup>4</sup> it shut.<sup>5</sup> Loom<sup>2</sup> (they say)<sup>3</sup>",
            "in 1931 it shut. Loom (they say)",
        ),
    ],
)
def test_raised_text_is_a_power_an_ending_or_a_mark(page, body, text):
    assert page(f"<p>{body}</p>")[0] == text


HALF = "<mfrac><mn>1</mn><mn>2</mn></mfrac>"


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        (HALF, "one half"),
        (f"<mn>3</mn>{HALF}", "three and a half"),
        (
            "<msup><mn>10</mn><mrow><mo>−</mo><mn>3</mn></mrow></msup>",
            "ten to the power of minus three",
        ),
        ("<msqrt><mn>2</mn></msqrt>", "the square root of two"),
        (
            "<semantics><mrow><mi>x</mi><mo>=</mo><mn>4</mn></mrow>"
            "<annotation>no</annotation></semantics>",
            "x equals four",
        ),
    ],
)
def test_a_simple_formula_is_spoken(page, formula, said):
    text, left_out = page(f"<p>Add <math>{formula}</math> now.</p>")
    assert (spoken(text), left_out) == ([f"Add {said} now."], "")


@pytest.mark.parametrize(
    "formula",
    [
        "<m:mfrac><m:mrow><m:mn>1</m:mn><m:mo>+</m:mo><m:mn>2</m:mn></m:mrow>"
        "<m:mn>3</m:mn></m:mfrac>",
        "<m:mtable><m:mtr><m:mtd><m:mn>1</m:mn></m:mtd></m:mtr></m:mtable>",
    ],
)
def test_a_formula_whose_grouping_cannot_be_heard_is_counted(page, formula):
    assert page(f"<p>Add <m:math>{formula}</m:math> now.</p>") == (
        "Add … now.",
        "1 complex formula",
    )


def test_broken_markup_loses_no_text():
    (job,) = jobs(read("a.htm", "<P>One<p>Two</body></html><b>Three"))
    assert job["text"] == "One\n\nTwoThree"
    with pytest.raises(InputError, match="nested too deeply"):
        read("a.html", "<font>word " * 3000)


def test_an_endless_chapter_is_refused_as_it_is_read():
    with pytest.raises(InputError, match=r"^a.html: a chapter is past the limit of 2,000,000"):
        read("a.html", f"<p>{'word ' * 1000}" * 500)


def titles(body):
    return [(job["id"], job.get("title")) for job in jobs(read("a.html", body))]


def test_chapters_start_at_the_highest_heading_that_repeats():
    assert titles("<h1>Only</h1><p>Text.</p><h2>Section</h2><p>Text.</p>") == [("a", "Only")]
    book = "<h1>Book</h1>By me<h2>I<br>Dawn</h2>Text<h3>Sub</h3>Text<h2>II</h2><h2>Dusk</h2>Text"
    assert titles(book) == [("a/001", "Book"), ("a/002", "I: Dawn"), ("a/003", "II")]
    parts = "<h1>Part 1</h1><h2>A</h2>Text<h2>B</h2>Text<h1>Part 2</h1><h2>C</h2>Text"
    assert [title for _, title in titles(parts)] == ["Part 1", "A", "B", "Part 2", "C"]


def test_a_web_page_declares_its_language_and_encoding():
    content = '<html lang="pl"><meta charset="ISO-8859-2"><p>Połączenie'.encode("iso-8859-2")
    (request,) = read("-", content).requests
    assert (request.text, request.declared_languages) == ("Połączenie", ("pl",))
