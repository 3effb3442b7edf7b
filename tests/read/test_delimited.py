import bz2
import gzip
import io
import lzma
import zipfile

import pytest

CLEAN = "y,s,g\n0,0.1,Köln\n0,0.4,NA\n1,0.35,Köln\n1,0.8,Bonn\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = {
    "y": [False, False, True, True],
    "score": [0.1, 0.4, 0.35, 0.8],
    "g": ["Köln", "NA", "Köln", "Bonn"],
}
HEADER, *ROWS = CLEAN.splitlines()


def lines(*texts):
    return "".join(f"{text}\n" for text in texts)


def with_column(name, cells):
    return lines(f"{HEADER},{name}", *map(",".join, zip(ROWS, cells, strict=True)))


def zipped(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("d.csv", text)
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": lines(*(f"  {line.replace(',', '    ')} " for line in CLEAN.splitlines())),
    "decimal commas": GERMAN,
    "separator hint": "sep=;\n" + GERMAN,
    "cp1252": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cr": CLEAN.replace("\n", "\r"),
    "crlf": CLEAN.replace("\n", "\r\n") + "\r\n",
    "no final line end": CLEAN.rstrip(),
    "padded": CLEAN.replace(",", " , "),
    "quoted": lines(*('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines())),
    "quoted and padded": lines(*('"' + x.replace(",", '", "') + '" ' for x in CLEAN.splitlines())),
    "title": 'Scores, "March"\n# by y\n\n' + CLEAN,
    "blank rows": lines(HEADER, "", ROWS[0], ",,", *ROWS[1:], ""),
    "rows of spaces": lines(HEADER, ROWS[0], "  ", *ROWS[1:], ","),
    "repeated header": lines(HEADER, *ROWS[:2], HEADER, *ROWS[2:]),
    "repeated header, untidy": lines(HEADER, *ROWS[:2], " ", "\ufeff" + HEADER, *ROWS[2:]),
    "header case": lines(" Y ,S,G", *ROWS),
    "index": lines(f",{HEADER}", *(f"{i},{row}" for i, row in enumerate(ROWS))),
    "row names": lines(HEADER, *(f'"{i}",{row}' for i, row in enumerate(ROWS))),
    "separator ends rows": lines(HEADER, *(f"{row}," for row in ROWS)),
    "separator ends header": lines(f"{HEADER},", *ROWS),
    "inch marks": with_column("item", ['32" tv', "a", '55" tv', "b"]),
    "line break in a cell": with_column("note", ['"a,\n\nb"', "", '"say ""x"""', ""]),
    "unused duplicate": with_column("x,x", ["1,2"] * 4),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(GERMAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(read, values, form):
    cases = read(FORMS[form], segments=["g"])
    assert values(cases) == EXPECTED
    assert (cases.read, cases.notices) == (4, ())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y,s,g\n0,0.1,a\n\n1,0,35,b\n", "d.csv, line 4: the row has 4 fields"),
        ("y,s,g\n0,0.1,a\n1,0.2\n1,0.3,b\n", "line 3: the row has 2 fields"),
        ("y,s,g\n0,0.1,a\n1,0.", "line 3"),
        ("y,s\n0,0.1\n1,0.", "line 3: the file ends in the middle of a number"),
        ("y,s\n0,0,1\n1,0,35\n", "line 2: the row has 3 fields"),
        ('y,s,g\n0,0.1,a\n1,0.2,"b\n1,0.3,c\n', "line 3: a quote"),
        ('y,s,g\n0,0.1,"a\n1,0.2,b\n1,0.3,c"\n0,0.1,d\n', "line 2: a quote"),
        ('Title\ny,s,g\n0,0.1,"a\nb"\n\n1,high,c\n', "line 6: `s` holds `high`"),
        ("Title\ny,s\n\n0,0.1\n,\n1,inf\n", "line 6: `s` holds `inf`, which is not finite"),
        ("y,s,s\n0,0.1,0.2\n", "2 columns that could be `s`"),
        ("Title\ny;ss\n0;0,1\n", "no column `s`; did you mean `ss`?"),
        ("a;b\n0;1\n", "the choices are `a`, `b`"),
        ("y,s\n", "no rows"),
        ("y,s", "no rows"),
        ("\n\n", "is empty"),
        (b"", "is empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (bytes(range(256)) * 4, "not a table"),
        (b"PAR1 and nothing more", "cannot read d.csv"),
    ],
)
def test_faults_are_named(fault, text, words):
    assert words in fault(text)


def test_stray_quotes_far_apart_lose_no_rows(read):
    items = {200: '32" tv', 800: '55" tv'}
    text = lines("y,s,item", *(f"{i % 2},0.5,{items.get(i, 'x')}" for i in range(1000)))
    assert read(text).used == 1000


def test_an_accent_late_in_a_legacy_file(read):
    text = "y,s,g\n" + "0,0.5,North\n" * 30_000 + "1,0.5,Zürich\n"
    assert read(text.encode("cp1252"), segments="g").groupings[0].labels == ("North", "Zürich")


def test_given_separator_and_encoding(read, fault, values):
    text = "y~s~g\n1~0.5~Москва\n".encode("cp1251")
    data = {"path": "d.csv", "separator": "~", "encoding": "cp1251"}
    assert values(read(text, data=data, segments="g"))["g"] == ["Москва"]
    assert "no encoding `klingon`" in fault(text, data=data | {"encoding": "klingon"})
    assert "not text in `utf-8`" in fault(text, data=data | {"encoding": "utf-8"})
    assert "one character" in fault(text, data=data | {"separator": "::"})


@pytest.mark.parametrize(
    ("keys", "cells", "groups"),
    [
        ({"quote": "none"}, ['"open', 'shut"', '"both"'], ['"open', 'shut"', '"both"']),
        ({"quote": "'"}, ["'a,b'", "'it''s'", '"c'], ["a,b", "it's", '"c']),
        ({"escape": "\\"}, [r'"a\",b"', r'"c\\"', r"d\,e"], ['a",b', "c\\", "d,e"]),
        ({"escape": "\\", "quote": "none"}, [r"\N", "a\\\nb", '"c'], [r"\N", "a\nb", '"c']),
        ({"escape": '"'}, ['"a""b"', r"c\d"], ['a"b', r"c\d"]),
    ],
)
@pytest.mark.parametrize("last", ["", " \n"], ids=["scanned", "rewritten"])
def test_given_quote_and_escape(read, values, keys, cells, groups, last):
    text = lines("g,y,s", *(f"{cell},1,0.5" for cell in cells)) + last
    assert values(read(text, data={"path": "d.csv"} | keys, segments="g"))["g"] == groups


def test_quoting_faults_name_the_keys(fault):
    assert "`quote: none`" in fault('g\ty\ts\n"open\t1\t0.5\n')
    assert "`escape`" in fault('y,s,g\n1,0.5,c\n1,0.5,"a\\",b"\n')
    assert "one character" in fault(CLEAN, data={"path": "d.csv", "quote": "double"})
    assert "differ" in fault(CLEAN, data={"path": "d.csv", "escape": ",", "separator": ","})


def test_names_are_never_patterns(read, values):
    cases = read("y,^s.*$,*,len,s1\n1,0.9,a,b,0.1\n", score="^s.*$", segments=["*", "len"])
    assert values(cases) == {"y": [True], "score": [0.9], "*": ["a"], "len": ["b"]}


def test_header_written_as_words(read, values):
    cases = read("Y True,Risk-Score\n1,0.9\n", target="y_true", score="riskScore")
    assert values(cases) == {"y": [True], "score": [0.9]}


def test_a_very_wide_file(read, fault):
    header, row = "y,s" + "".join(f",x{i}" for i in range(12_000)), "1,0.5" + ',"a,b"' * 12_000
    assert read(lines(header, row)).used == 1
    assert "line 3" in fault(lines(header, row, row + ",0"))
