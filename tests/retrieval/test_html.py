"""HTML and Markdown keep their facts."""

import html
import html.entities
import time

import pytest

FILLER = " ".join(["This sentence only makes the paragraph long enough to stand alone as a chunk."] * 4)
HEAD = "<tr><th>Item<th>Debit<th>Credit"
PAGES = {
    "Now <del>100</del><ins>80</ins> euros": "Now ~~100~~ 80 euros",
    "<s>5</s>4 <span style='text-decoration: line-through'>9</span>8": "~~5~~ 4 ~~9~~ 8",
    "10<sup>3</sup> 2<sup>n+1</sup> 10<sup>-2</sup>5 H<sub>2</sub>O 101<sub>2</sub>": "10^3 2^(n+1) 10^-2 5 H2O 101_2",
    "<math><mn>3</mn><mfrac><mn>1</mn><mn>2</mn></mfrac></math> <math><msup><mi>x</mi><mn>2</mn></msup>": "3 1/2 x^2",
    f"<table>{HEAD}<tr><td>Refund<td><td>40<tr><td><td>7<td>": "Item | Debit | Credit\nRefund |  | 40\n| 7 |",
    "<table><tr><td><p>Rent</p><p>May</p><td><div>500</div><tr><td><h3>Tax</h3><td>1<br>2": "Rent May | 500\nTax | 1 2",
    "<table><tr><td rowspan=2>May<td>a<td>1<tr><td>b<td>2<tr><td colspan=2>Sum<td>3": (
        "May | a | 1\nMay | b | 2\nSum |  | 3"
    ),
    "<table><caption>Stock</caption><tr hidden><td>x<tr><td>a|b<td><img alt=yes>": "Stock\n\na\\|b | yes",
    "a<p hidden>x</p><b style='color:red; DISPLAY : none !important'>x</b><i style=visibility:hidden>x</i>": "a",
    "a<template><p>x</template><dialog>x</dialog><input type=hidden value=x><noscript>x</noscript>": "a",
    "<style>/* } */ .off, #gone { display: none } @media print { .web { display: none } } .tab { display: none }"
    ".tab.open { display: block }</style><p class='a off'>x<p id=gone>x<p class=web>a<p class=tab>b": "a\n\nb",
    "<ol start=3><li>c<li hidden>x<li>d<li value=9>i</ol>": "3. c\n4. d\n9. i",
    "<button>1</button><button>2</button><input value=3><input type=checkbox checked>": "1 2 3 [x]",
    "<script src=a.js /><svg><title/><style/><path/><text>1</text><text>2</text></svg> after": "1 2 after",
    # Each of these would fail an assertion in Gumbo.
    "<table><svg><select><title></title><select><td>a": "a",
    "<table><math><th><mi><select></table>a": "a",
    "<table><svg><foreignObject><![CDATA[x]]>a": "a",
}
NOTES = {
    "2*3*4, __init__, `a<b` and **bold**": "2*3*4, __init__, `a<b` and **bold**",
    "List<String> in a <title> or <script> &copy; AT&T\nnext line": (
        "List<String> in a <title> or <script> © AT&T\nnext line"
    ),
    "~~100~~ <del>90</del><ins>80</ins> 10<sup>3</sup><!-- x --> <span hidden>x</span>": "~~100~~ ~~90~~ 80 10^3",
    "[shop](https://example.com/a?b&c) and [help][1]\n\n[1]: /help": (
        "[shop](https://example.com/a?b&c) and [help](/help)"
    ),
    "| Item | Debit | Credit |\n|---|---|---|\n| Refund | | 40 |": "Item | Debit | Credit\nRefund |  | 40",
    "7. seven\n8. eight\n   - [x] done": "7. seven\n8. eight\n[x] done",
    "<div hidden>\n\nx\n\n</div>\n\n<!--\n# x\n-->\n\n    # code": "# code",
}


@pytest.mark.parametrize(("extension", "samples"), [("html", PAGES), ("md", NOTES)])
def test_markup_keeps_its_meaning(docs, extension, samples):
    for i, source in enumerate(samples):
        docs.write(f"{i}.{extension}", source)
    found = docs.chunks()
    assert {source: found.get(f"{i}.{extension}") for i, source in enumerate(samples)} == {
        source: {("", text)} for source, text in samples.items()
    }


def test_markdown_is_cut_at_headings(docs):
    code = "```sh\n# no heading\n\nmake\n```"
    docs.write(
        "a.md", f"---\nby: Ana\n---\n# Manual #\n## C#\n{FILLER}\n\n{code}\n\nCare\n----\nWipe it.\n\n## Empty\n"
    )
    assert docs.chunks()["a.md"] == {
        ("", "by: Ana"),
        ("Manual > C#", FILLER),
        ("Manual > C#", code),
        ("Manual > Care", "Wipe it."),
        ("Manual > Empty", "Empty"),
    }


def test_html_gives_what_a_browser_shows(docs):
    page = """<!DOCTYPE html><html><head><title>Shop</title><style>p > b { color: red }</style>
        <SCRIPT>if (a < b) write("<p>secret</p>")</SCRIPT></head><body><!-- <p>hidden</p> -->
        <h2><a href="?a>b" title='c>d'>Prices</a></h2><p>Fish &amp;   <b>ch</b>ips
        cost&nbsp;&lt; 5&#x20AC; &#150; AT&T, 1 < 2<br>Line two<table><tr><th>Cod<td>4<tr><td>Hake</td> <td>5</table>"""
    docs.write("a.HTML", page)
    expected = "Fish & chips cost < 5€ – AT&T, 1 < 2\nLine two\n\nCod | 4\nHake | 5"
    assert docs.chunks()["a.HTML"] == {("Shop > Prices", expected)}


def test_a_table_that_lays_out_the_page_keeps_its_headings(docs):
    docs.write("a.html", f"<table><tr><td>Menu<td><h1>Prices</h1><table>{HEAD}<tr><td>Rent<td>5<td></table></table>")
    assert docs.chunks()["a.html"] == {("", "Menu"), ("Prices", "Item | Debit | Credit\nRent | 5 |")}


def test_a_long_table_is_cut_between_rows(docs):
    rows = [f"Acme Inc. No. {i} | Paid. Thanks! | {i}.50" for i in range(120)]
    docs.write("a.html", "<table>" + "".join("<tr><td>" + row.replace(" | ", "<td>") for row in rows))
    chunks = docs.chunks()["a.html"]
    assert len(chunks) > 4
    assert {line for _, content in chunks for line in content.splitlines() if line} == set(rows)
    assert all(content.startswith(rows[0] + "\n") for _, content in chunks)


def test_html_entities_are_pythons(docs):
    names = sorted(set(html.entities.name2codepoint) - {"nbsp", "shy"} | {"check", "frac13", "dollar"})
    docs.write("a.html", "".join(f"<h1>{name}</h1>(&{name};)" for name in names))
    assert docs.chunks()["a.html"] == {(name, html.unescape(f"(&{name};)")) for name in names}


def test_deep_nesting_keeps_the_text_and_can_be_interrupted(docs):
    docs.write("a.html", "<div>" * 3000 + "<span>" * 100_000 + "kept<b hidden>x</b>")
    assert docs.chunks() == {"a.html": {("", "kept")}}
    docs.write("a.html", "<div>" * 1_000_000)
    process = docs.nopal.start(*docs.command("kept"))
    time.sleep(1)
    process.terminate()
    assert process.wait(60) == 1


def test_a_small_page_with_a_huge_table_is_skipped_and_named(docs):
    docs.write("wide.html", "<table><tr>" + "<td colspan=64>a" * 100 + "<tr>" * 1300)
    docs.write("tall.html", "<table><tr>" + f"<td rowspan=9999>{'a' * 1000}" * 10 + "<tr>" * 4000)
    assert docs.chunks() == {}
    assert "wide.html: a table has over 8000000 cells" in docs.nopal.stderr
    assert "tall.html: a table repeats over 32 MiB" in docs.nopal.stderr
