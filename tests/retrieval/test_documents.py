"""What is read of each format, and where it is cut."""

import html
import html.entities
import os
import random
import shutil

import pytest

NOTE = "Café “Zoë” charges 5 € — naïvely.\nIt opens at nine.\n\nDogs are welcome.\n"
FILLER = " ".join(["This sentence only makes the paragraph long enough to stand alone as a chunk."] * 4)


def pdf_of(text):
    stream = f"BT /F 12 Tf 50 700 Td ({text}) Tj ET"
    page = "/Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<<{page}>>",
        f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    body = "".join(f"{i + 1} 0 obj\n{each}\nendobj\n" for i, each in enumerate(objects))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF\n"


def test_every_encoding_reads_as_utf8_does(docs):
    for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]:
        for name, end in {"lf": "\n", "crlf": "\r\n", "cr": "\r", "twice": "\r\r\n"}.items():
            docs.write(f"{encoding}-{name}.txt", NOTE.replace("\n", end).encode(encoding))
    docs.write("marked-be.txt", f"\ufeff{NOTE}".encode("utf-16-be"))
    for encoding in ["utf-8", "cp1252"]:
        docs.write(f"{encoding}-nul.txt", NOTE.replace("nine.", "nine.\0").encode(encoding))
    assert list(docs.chunks().values()) == [{("", NOTE.strip())}] * 31
    assert "warning" not in docs.nopal.stderr


def test_other_encodings_are_not_misread(docs):
    korean = "회의는 다음 주 화요일로 미뤄졌습니다."
    docs.write("cut.txt", korean.encode()[:-2])
    docs.write("unmarked.txt", korean.encode("utf-16-le"))
    docs.write("declared.html", f'<meta charset="EUC-KR"><p>{korean}'.encode("cp949"))
    docs.write("undeclared.txt", korean.encode("cp949"))
    assert docs.chunks() == {
        "cut.txt": {("", korean[:-2] + "\ufffd\ufffd")},
        "unmarked.txt": {("", korean)},
        "declared.html": {("", korean)},
    }
    assert "undeclared.txt is not UTF-8, UTF-16 or Windows-1252 text" in docs.nopal.stderr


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


def test_html_entities_are_pythons(docs):
    names = sorted(set(html.entities.name2codepoint) - {"nbsp", "shy"})
    docs.write("a.html", "".join(f"<h1>{name}</h1>(&{name};)" for name in names))
    assert docs.chunks()["a.html"] == {(name, html.unescape(f"(&{name};)")) for name in names}


def test_subtitles_give_what_is_said(docs):
    cues = f"1\n00:00:01,000 --> 00:00:59,500\n<i>{FILLER}</i>\n\n2\n00:01:00,000 --> 00:01:01,000\n{{\\an8}}And\n42\n"
    docs.write("a.srt", cues + "\n3\n00:01:09,000 --> 00:01:10,000\nAfter a pause.\n")
    rolling = (
        "00:01.000 --> 00:02.000 align:start\n<v Ana>Hello &amp;\n\nb\n00:02.000 --> 00:03.000\n<v Ana>Hello &amp;"
    )
    docs.write("b.vtt", f"WEBVTT\n\nNOTE unspoken\n\n{rolling}\n<00:02.500><c>welcome</c>\n")
    assert docs.chunks() == {
        "a.srt": {("", f"{FILLER} And 42"), ("", "After a pause.")},
        "b.vtt": {("", "Ana: Hello & welcome")},
    }


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
def test_pdf(docs):
    docs.write("-lease.pdf", pdf_of("The rent is due on the fifth."))
    docs.write("scan.pdf", pdf_of(""))
    docs.write("broken.pdf", "%PDF-1.4 and no more")
    docs.nopal.environment["PATH"] = "/nowhere"
    assert docs.chunks() == {}
    assert "-lease.pdf needs the program pdftotext" in docs.nopal.stderr
    docs.nopal.environment["PATH"] = os.environ["PATH"]
    assert docs.chunks() == {"-lease.pdf": {("", "The rent is due on the fifth.")}}
    assert "scan.pdf has no text" in docs.nopal.stderr
    assert "broken.pdf is damaged" in docs.nopal.stderr


def test_long_paragraphs_are_cut_at_sentences_and_fit_the_model(docs, minilm_source):
    from tokenizers import Tokenizer

    texts = {
        "prose.txt": " ".join(f"Ship {i} left port at dawn with\ncoal, tin, etc. on board." for i in range(90)),
        "chinese.txt": "".join(f"第{i}号船在黎明时离开了港口。" for i in range(50)),
        "unbroken.txt": "".join(f"{i}é" for i in range(1200)),
    }
    for name, text in texts.items():
        docs.write(name, text)
    tokenizer = Tokenizer.from_file(f"{minilm_source}/tokenizer.json")
    tokenizer.no_truncation()
    found = docs.chunks()
    for name, text in texts.items():
        pieces = sorted((content for _, content in found[name]), key=text.index)
        assert "".join("".join(pieces).split()) == "".join(text.split())
        assert len(pieces) > 2
        assert all(len(tokenizer.encode(piece).ids) <= 256 for piece in pieces)
        assert all(piece.endswith(("board.", "。")) for piece in pieces) or name == "unbroken.txt"


def test_broken_markup_is_survived(docs):
    for i, text in enumerate(["<div>" * 200_000, "<a b='", "<!--", "<", "&#x110000;&#0;&#xD800;&#129;&", "<script>x"]):
        docs.write(f"{i}.html", f"<p>kept</p>{text}")
    for i, text in enumerate(["```", "---\n", "#", "# \n===", "####### x"]):
        docs.write(f"{i}.md", f"kept\n\n{text}")
    docs.write("0.srt", "-->\nkept\n99999999999999999999999:1 --> \n<")
    found = docs.chunks()
    assert len(found) == 12
    assert all(any("kept" in content for _, content in chunks) for chunks in found.values())


def test_what_is_not_text_is_skipped_with_a_warning(docs):
    docs.write("good.txt", "Readable.")
    docs.write("empty.txt", "")
    docs.write(".git/config", "Hidden.")
    docs.write("photo.txt", b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 40)
    docs.write("noise.txt", random.Random(0).randbytes(3000))
    docs.write("small.bin", b"\x00\x01\x02\xff")
    docs.write("huge.txt", "a" * ((32 << 20) + 1))
    os.mkfifo(docs.folder / "pipe")
    (docs.folder / "dangling").symlink_to("nowhere")
    (docs.folder / "itself").symlink_to("itself")
    assert list(docs.chunks()) == ["good.txt"]
    warnings = docs.nopal.stderr
    assert len(warnings.splitlines()) == len(docs.changes["skipped"]) == 7
    for words in ["photo.txt is a binary", "small.bin is a binary", "huge.txt is larger", "pipe", "dangling", "itself"]:
        assert words in warnings


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads everything")
def test_a_file_that_becomes_unreadable_is_forgotten(docs):
    file = docs.write("secret.txt", "Private.")
    assert docs.chunks()
    file.chmod(0)
    assert not docs.chunks()
    assert "secret.txt: Permission denied" in docs.nopal.stderr


def test_links_are_followed_once(docs):
    docs.write("z/real.txt", "Inside.")
    (docs.folder / "z/loop").symlink_to(docs.folder)
    (docs.folder / "alias").symlink_to("z")
    (docs.folder / "outside.txt").symlink_to(docs.nopal.write("elsewhere.txt", "Outside."))
    assert sorted(docs.chunks()) == ["outside.txt", "z/real.txt"]
