import pytest

from support.files import jobs, read

MARKDOWN = """\
---
draft: true
---
# The *Ferry*

It was **very**
late[^1], said [the pilot](https://example.org). ![A boat](boat.png)
<!-- check this -->

* * *

- [x] Press <Enter> or <kbd>Tab</kbd>
- Run `ls` &amp; wait, if 2 * 3 < 7

```sh
rm it
```

> Port | Fare
> -----|-----
> Oban | $5
"""


def test_markdown_becomes_plain_paragraphs():
    manifest = read("notes.MD", MARKDOWN.replace("\n", "\r\n").encode("utf-8-sig"))
    (job,) = jobs(manifest)
    assert (job["id"], job["title"]) == ("notes", "The Ferry")
    assert job["text"].split("\n\n") == [
        "The Ferry",
        "It was very late, said the pilot.",
        "Press <Enter> or Tab",
        "Run ls & wait, if 2 * 3 < 7",
        "Port, Fare",
        "Oban, $5",
    ]
    assert manifest.warnings == ["notes.MD: not spoken: 1 code block, 1 note mark, 1 picture"]


def text(markdown):
    (job,) = jobs(read("a.md", markdown))
    return job["text"].replace("\n\n", " ¶ ").replace("\u2028", " / ")


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("Ada Pike  \n14 Mill Lane  \nLeeds\n", "Ada Pike / 14 Mill Lane / Leeds"),
        ("Room 2\\\n40 seats<br>Level 3", "Room 2 / 40 seats / Level 3"),
        ("The fee is ~~$40~~ $25.", "The fee is $25."),
        ("Due ~Monday~ <del>Tuesday</del> <s>noon</s> Friday.", "Due Friday."),
        (
            "> [!WARNING]\n> Unplug it.\n\n## Setup {#setup}\n\n:::tip\nUse gloves.\n:::\n",
            "Unplug it. ¶ Setup ¶ Use gloves.",
        ),
        ("> [!faq]- Is it safe?\n> Yes.", "Is it safe? / Yes."),
        ('!!! note\n    One.\n\n??? tip "Why"\n    Two.', "One. ¶ Why ¶ Two."),
        (
            ":::danger[Hot]\nOne.\n:::\n\n::: {.box #b}\nTwo.\n:::\n\n::: tip Keep dry\nSix.\n:::",
            "Hot ¶ One. ¶ Two. ¶ Keep dry ¶ Six.",
        ),
        (
            "# One {.unnumbered}\n\n## Two {-}\n\n## Three {: #t }\n\n## Set {1, 2}",
            "One ¶ Two ¶ Three ¶ Set {1, 2}",
        ),
        (
            "A [small]{.caps} word.\n{: .lead }\n\n{#id}\nNext ![x](x.png){width=5}",
            "A small word. ¶ Next",
        ),
        (
            "Bees[^a] dance.^[Aside.]\n\n[^a]: A note\n    goes on.\n\n    And on.\n\nThey rest.",
            "Bees dance. ¶ They rest.",
        ),
        ("Term\n: Its meaning.", "Term ¶ Its meaning."),
        ("H~2~O, 2^10^ and ==this==.", "H₂O, 2¹⁰ and this."),
        ("[TOC]\n\nSee [[Home]] and [[Fees|the fees]]. :tada:", "See Home and the fees."),
        ("{{< note >}}Words{{< /note >}} {% raw %}here.\n\n*[CPU]: Processor", "Words here."),
        ("See {abbr}`RAM`.", "See RAM."),
        (r"Add $\frac{1}{2}$ cup, as $x^2 = 4$.", "Add 1⁄2 cup, as x² = 4."),
        ("<Tabs>\n\nPress <Del> or <Menu>.\n\n</Tabs>", "Press <Del> or <Menu>."),
        ("1984. That was the year.", "1984. That was the year."),
        ("---\n# site settings\ntitle: Bees\ndraft: true\n---\n\nBees dance.\n", "Bees dance."),
        ("\n---\nog:title: A: b\n...\nBees dance.", "Bees dance."),
        ("---\ntitle: Bees: a life\n---\nBees dance.", "Bees dance."),
        ('+++\n# settings\ntitle = "Bees"\n+++\nBees dance.', "Bees dance."),
        ("<!-- Ours -->\n---\ntitle: Bees\n---\nBees dance.", "Bees dance."),
        ("+++\n\nBees dance.\n\n+++\n\nThey rest.", "Bees dance. ¶ They rest."),
        ("---\nPart One: Bees\n---\nThey dance.", "Part One: Bees ¶ They dance."),
        ("---\n\nBees dance.\n\n---\n\nThey rest.", "Bees dance. ¶ They rest."),
    ],
)
def test_it_reads_as_it_is_shown(markdown, shown):
    assert text(markdown) == shown


@pytest.mark.parametrize(
    "prose",
    [
        "From $5 to $10, or US$7 and 8$.",
        "It takes ~5 minutes, or ~10.",
        "3~5天，7~9天",
        "x^2+y^2 = 25",
        "If a == b and c == d, at 10:30:45.",
        "Hello, {name}. Keep {{this}}.",
    ],
)
def test_prose_that_only_looks_like_an_extension_stays(prose):
    assert text(prose) == prose


def test_what_is_left_out_is_counted():
    markdown = "1. One ~~two~~\n2. Three[^1]\n\n[^1]: Four\n\n$$\\int_0^1 x$$\n\n:::tip\nFive\n:::"
    assert read("a.md", markdown).warnings == [
        "a.md: not spoken: 1 admonition label, 1 complex formula, 2 list numbers, 1 note mark, "
        "1 note paragraph, 1 struck-out passage"
    ]


@pytest.mark.parametrize(
    ("line", "declared"),
    [("lang: no", ("no",)), ("language: de-AT", ("de-AT",)), ("language: python", ())],
)
def test_front_matter_declares_the_language(line, declared):
    assert read("a.md", f"---\n{line}\n---\nHei.").requests[0].declared_languages == declared
