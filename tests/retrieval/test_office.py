"""Office documents, e-books and tables of data, as other programs write them."""

import datetime
import zipfile

import pytest


def text_of(docs, name):
    return "\n".join(sorted(f"{heading}\n{content}" for heading, content in docs.chunks()[name]))


def test_word(docs):
    import docx

    file = docx.Document()
    file.add_heading("Health", 1)
    paragraph = file.add_paragraph("Dentist on ")
    paragraph.add_run("9 April").bold = True
    paragraph.add_run(" SECRET").font.hidden = True
    paragraph.add_run(", room 10")
    paragraph.add_run("3").font.superscript = True
    table = file.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Drug"
    table.cell(0, 2).text, table.cell(1, 0).text, table.cell(1, 2).text = "Dose", "Iron", "5 mg"
    file.save(docs.folder / "a.docx")
    assert text_of(docs, "a.docx") == "Health\nDentist on 9 April, room 10^3\n\nDrug |  | Dose\nIron |  | 5 mg"


def test_excel(docs):
    import openpyxl

    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Bills"
    due = datetime.date(2027, 3, 14)
    for row in [
        ["Budget 2027"],
        [],
        ["Item", "Note", "Due", "At", "Share"],
        ["Gas", None, due, datetime.time(9, 5), 0.1],
    ]:
        sheet.append(row)
    sheet["E4"].number_format = "0.0%"
    sheet["AB4"] = 0.1 + 0.2
    hidden = book.create_sheet("Old")
    hidden["A1"], hidden.sheet_state = "SECRET", "hidden"
    book.save(docs.folder / "a.xlsx")
    assert text_of(docs, "a.xlsx") == "Bills > Budget 2027\nItem: Gas; Due: 2027-03-14; At: 09:05; Share: 10%; 0.3"


def test_powerpoint(docs):
    import pptx

    deck = pptx.Presentation()
    for number in range(1, 12):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = f"Plan {number}", f"Step {number}"
    slide.notes_slide.notes_text_frame.text = "Smile."
    deck.save(docs.folder / "a.pptx")
    expected = {(f"Slide {n}: Plan {n}", f"Step {n}" + "\n\nSmile." * (n == 11)) for n in range(1, 12)}
    assert docs.chunks()["a.pptx"] == expected


def test_open_document(docs):
    import odfdo

    file, table = odfdo.Document("text"), odfdo.Table("Doses")
    table.set_values([["Drug", "Dose"], ["Iron", "5 mg"]])
    file.body.clear()
    file.body.extend([odfdo.Header(1, "Health"), odfdo.Paragraph("Dentist on\t9 April"), table])
    file.save(docs.folder / "a.odt")
    assert text_of(docs, "a.odt") == "Health\nDentist on 9 April\n\nDrug | Dose\nIron | 5 mg"


def test_epub(docs):
    from ebooklib import epub

    book = epub.EpubBook()
    chapters = [
        epub.EpubHtml(file_name=f"text/part {n}.xhtml", content=f"<h1>Part {n}</h1><p>Café {n}</p>") for n in "12"
    ]
    book.spine = [book.add_item(chapter) for chapter in chapters]
    epub.write_epub(docs.folder / "a.epub", book)
    assert docs.chunks()["a.epub"] == {("Part 1", "Café 1"), ("Part 2", "Café 2")}


def test_a_damaged_package_is_skipped_and_named(docs):
    parts = {"cut": "<a><b>", "deep": "<a>" * 999, "entities": '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'}
    for name, xml in parts.items():
        with zipfile.ZipFile(docs.folder / f"{name}.docx", "w") as file:
            file.writestr("word/document.xml", xml)
    docs.write("other.xlsx", (docs.folder / "cut.docx").read_bytes())
    docs.write("text.epub", "Not a book")
    assert docs.chunks() == {}
    for words in ["cut.docx is damaged", "deep.docx is too large", "declares XML", "lacks xl/workbook", "text.epub is"]:
        assert words in docs.nopal.stderr


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
def test_a_row_of_csv_keeps_its_header(docs, separator):
    rows = ["Staff list", "", "name~note~desk", 'Ana~"says ""hi"", twice\nor more"~132', "Ben~~7"]
    docs.write("a.csv", "\n".join(rows).replace("~", separator))
    docs.write("bare.csv", "1~2\n3~4".replace("~", separator))
    records = 'name: Ana; note: says "hi", twice\nor more; desk: 132\n\nname: Ben; desk: 7'
    assert docs.chunks() == {"a.csv": {("Staff list", records)}, "bare.csv": {("", "1 | 2\n3 | 4")}}


def test_a_part_counts_each_time_that_it_is_listed(docs):
    with zipfile.ZipFile(docs.folder / "a.pptx", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("ppt/presentation.xml", "<p><sldIdLst>" + '<sldId r:id="a"/>' * 200 + "</sldIdLst></p>")
        file.writestr("ppt/_rels/presentation.xml.rels", '<links><link Id="a" Target="slide.xml"/></links>')
        file.writestr("ppt/slide.xml", f"<slide>{'a' * 2**20}</slide>")
    assert docs.chunks() == {}
    assert "a.pptx holds over 128 MiB of XML" in docs.nopal.stderr
