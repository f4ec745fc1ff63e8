import pytest

from speechqueue.domain.errors import InputError
from speechqueue.jobs.inputs.documents.pages import markup
from support.files import epub, jobs, read


def chapters(content):
    return [(job.get("title"), job["text"]) for job in jobs(read("ferry.epub", content))]


def link(href, title, children=""):
    return f'<li><a href="{href}">{title}</a><ol>{children}</ol></li>'


@pytest.mark.parametrize("nav", [link("b.xhtml", "One"), None], ids=["EPUB 3", "EPUB 2"])
def test_an_epub_gives_a_job_a_chapter_and_the_books_details(nav):
    pages = {
        "a.xhtml": '<img src="cover.png"/>',
        "b.xhtml": "<h1>One</h1>Hi",
        "c.xhtml": "<h2>Two</h2>",
    }
    manifest = read("ferry.epub", epub(pages, nav=nav, cover=b"picture"))
    assert jobs(manifest) == [
        {"id": "ferry/001", "title": "One", "text": "One\n\nHi"},
        {"id": "ferry/002", "title": "Two", "text": "Two"},
    ]
    assert (manifest.title, manifest.author, manifest.cover) == (
        "The Ferry",
        "Anonymous",
        b"picture",
    )


def test_chapters_follow_the_contents_within_and_across_files():
    pages = {
        "part 1.xhtml": '<p>For M.</p><div id="one"><p>Out.</p></div><a id="two"/><p>Over.</p>',
        "part 2.xhtml": "<p>Still over.</p>",
        "part 3.xhtml": "<p>Back.</p>",
    }
    entries = {"part%201.xhtml#one": "I", "part%201.xhtml#two": "II", "part%203.xhtml": "III"}
    nav = "".join(link(href, f"Day&nbsp;{title}") for href, title in entries.items())
    ncx = "".join(
        f'<navPoint><navLabel><text>Day {title}</text></navLabel><content src="{href}"/></navPoint>'
        for href, title in entries.items()
    )
    expected = [
        (None, "For M."),
        ("Day I", "Out."),
        ("Day II", "Over.\n\nStill over."),
        ("Day III", "Back."),
    ]
    assert chapters(epub(pages, nav=nav)) == chapters(epub(pages, ncx=ncx)) == expected


def test_sections_stay_in_their_chapter_but_a_parts_chapters_do_not():
    pages = {"a.xhtml": '<p>A</p><p id="s">B</p>', "b.xhtml": '<p>C</p><p id="c">D</p>'}
    nav = link("a.xhtml", "Preface", link("a.xhtml#s", "Thanks"))
    nav += link("b.xhtml", "Part One", link("b.xhtml#c", "Dawn"))
    assert chapters(epub(pages, nav=nav)) == [
        ("Preface", "A\n\nB"),
        ("Part One", "C"),
        ("Dawn", "D"),
    ]


def test_what_nobody_reads_aloud_is_left_out():
    body = """<p><span class="dropcap">T</span>he fer&#173;ry<a epub:type="noteref">1</a>
        <span epub:type="pagebreak">12</span>left<br/>for <ruby>港<rt>みなと</rt></ruby>.</p>
        <script/><p>* * *</p><div class="pagebreak">
        <p>Then rain.<a class="footnote-ref">2</a><a class="fnanchor">[3]</a></p></div>"""
    manifest = read("f.epub", epub({"a.xhtml": body, "n.xhtml": "A note"}, asides=["n.xhtml"]))
    assert [job["text"] for job in jobs(manifest)] == ["The ferry left\u2028for 港.\n\nThen rain."]
    assert manifest.warnings == [
        "f.epub: skipped what is outside its reading order: OPS/n.xhtml",
        "f.epub: not spoken: 3 note marks, 1 page number",
    ]


def test_drm_is_refused_by_name_but_a_locked_font_is_not():
    def locking(path):
        listing = f'<encryption><CipherReference URI="{path}"/></encryption>'
        return epub({"a.xhtml": "Hi"}, more={"META-INF/encryption.xml": listing})

    assert chapters(locking("OPS/font.otf")) == [(None, "Hi")]
    with pytest.raises(InputError, match="locked with DRM"):
        chapters(locking("OPS/a.xhtml"))


def parts(content, **options):
    return [(job.id, job.part, job.text) for job in read("b.epub", content, **options).requests]


PAGES = {"a.xhtml": "<h1>Front</h1><p>Small print.</p>", "b.xhtml": "<h1>One</h1><p>Story.</p>"}
MARKED = [("b/001", "copyright", "Front\n\nSmall print."), ("b/002", None, "One\n\nStory.")]


@pytest.mark.parametrize(
    "marks",
    [
        {"guide": '<reference type="copyright-page" href="a.xhtml"/>'},
        {"landmarks": '<a epub:type="copyright-page" href="a.xhtml">Rights</a>'},
    ],
)
def test_the_guide_or_the_landmarks_mark_a_page(marks):
    assert parts(epub(PAGES, nav=link("b.xhtml", "One"), **marks)) == MARKED


@pytest.mark.parametrize(
    ("attribute", "part"),
    [
        ('epub:type="frontmatter cover"', "cover"),
        ('epub:type="toc"', "contents"),
        ('role="doc-toc"', "contents"),
        ('epub:type="imprint"', "imprint"),
        ('role="doc-colophon"', "colophon"),
        ('class="pg-boilerplate pgheader"', "copyright"),
        ('epub:type="index"', "index"),
        ('epub:type="endnotes"', "notes"),
        ('epub:type="dedication"', None),
        ('class="index note"', None),
        ('role="note"', None),
    ],
)
def test_a_page_marks_itself(attribute, part):
    page = f"<h2>Head</h2><section {attribute}><p>Words.</p></section>"
    assert parts(epub({"a.xhtml": page})) == [("b/001", part, "Head\n\nWords.")]


def test_a_mark_in_the_guide_never_takes_the_story_with_it():
    page = '<h2 id="toc">Contents</h2><p>One, 5</p><h2>Prologue</h2><p>Story.</p>'
    book = epub({"a.xhtml": page}, guide='<reference type="toc" href="a.xhtml#toc"/>')
    assert parts(book) == [("b/001", None, "Prologue\n\nStory.")]
    assert read("b.epub", book).warnings == ["b.epub: not spoken: 2 contents paragraphs"]
    assert parts(book, all_pages=True)[0][2].startswith("Contents")
    both = '<reference type="cover" href="a.xhtml"/><reference type="text" href="a.xhtml"/>'
    assert parts(epub({"a.xhtml": "Story."}, guide=both)) == [("b/001", None, "Story.")]


def test_the_navigation_page_takes_no_chapters_number():
    book = epub({"nav.xhtml": "", "b.xhtml": "Story."}, nav=link("b.xhtml", "One"))
    assert parts(book) == [("b/000", "contents", "One"), ("b/001", None, "Story.")]


def test_a_page_of_notes_is_known_by_the_marks_that_lead_to_it():
    pages = {
        "a.xhtml": '<p id="r">It had 20<sup><a href="n.xhtml#n1">5</a></sup> looms.</p>',
        "n.xhtml": '<h2>Notes</h2><p><a id="n1" href="a.xhtml#r">[5]</a> Or 21.</p>',
    }
    assert parts(epub(pages)) == [
        ("b/001", None, "It had 20 looms."),
        ("b/002", "notes", "Notes\n\nOr 21."),
    ]


def test_linked_and_imported_style_sheets_are_followed():
    sheets = {
        "OPS/css/a.css": '@import url("b.css"); .x{display:none}',
        "OPS/css/b.css": ".y{display:none}",
    }
    head = '<link rel="stylesheet" href="css/a.css"/><link rel="stylesheet" href="gone.css"/>'
    page = '<p>Shown.</p><p class="x">One.</p><p class="y">Two.</p>'
    assert chapters(epub({"a.xhtml": page}, head=head, more=sheets)) == [(None, "Shown.")]


@pytest.mark.parametrize(
    ("limit", "page", "message"),
    [
        ("MAX_PAGE_BYTES", "word " * 400, "a.xhtml: past the limit of 0 MB a page"),
        ("MAX_PAGE_TAGS", "<br/>" * 1500, "a.xhtml: past the limit of 1,500 tags"),
    ],
)
def test_an_oversized_page_is_refused(limit, page, message, monkeypatch):
    monkeypatch.setattr(markup, limit, 1500)
    with pytest.raises(InputError, match=message):
        chapters(epub({"a.xhtml": page}))


def test_a_small_book_that_unpacks_to_one_huge_chapter_is_refused():
    with pytest.raises(InputError, match="past the limit of 32 MB a page"):
        chapters(epub({"a.xhtml": "<p>word</p>" * 3_100_000}))
    pages = dict.fromkeys(("a.xhtml", "b.xhtml", "c.xhtml"), "word " * 300_000)
    with pytest.raises(InputError, match="chapter 1: past the limit of 2,000,000 characters"):
        chapters(epub(pages, nav=link("a.xhtml", "All")))
