import bz2
import csv
import gzip
import io
import lzma
import os
import re
import subprocess
import sys
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kinrec.errors import KinrecError
from kinrec.reading import read

CLEAN = "user,item,rating\nu1,007,4.5\nu2,café,3\nu1,7,1\n"
BODY = CLEAN.partition("\n")[2]
EVENTS = [("u1", "007"), ("u2", "café"), ("u1", "7")]


def zipped(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return content.getvalue()


SAVED_AS = {
    "clean": CLEAN,
    "no header": BODY,
    "semicolons, CRLF, blank last line": CLEAN.replace(",", ";").replace("\n", "\r\n") + "\r\n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "double colons": BODY.replace(",", "::"),
    "spaces around commas": CLEAN.replace(",", " , "),
    "mixed line ends": CLEAN.replace("\n", "\r", 1).replace("\n", "\r\n", 1),
    "no header, empty columns": BODY.replace("\n", ",,\n"),
    "other case": "USER_ID,Item Id,Rating (1-5)\n" + BODY,
    "title": "Sales, spring\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "remarks, no header": "# exported, today\n" + BODY,
    "separator hint": "sep=;\n" + BODY.replace(",", ";"),
    "empty rows": CLEAN.replace("\nu2", "\n\n  \n,,\nu2"),
    "header again": CLEAN.replace("\nu2", "\nuser,item,rating\nu2"),
    "line break in the header": 'user,"item\nid",rating\n' + BODY,
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "joined, each with a mark": b"".join(
        part.encode("utf-8-sig") for part in CLEAN.replace("u2", "|user,item,rating\nu2").split("|")
    ),
    "single quotes": re.sub(r"([^,\n]+)", r"'\1'", CLEAN),
    "each line in one cell": re.sub(r"(.+)", r'"\1"', CLEAN),
    "spare separator in the header": "user,item,rating,\n" + BODY,
    "row names of R": "user item rating\n1 u1 007 4.5\n2 u2 café 3\n3 u1 7 1\n",
    "units": "user,item,rating\n-,(code),stars\n" + BODY,
    "total": CLEAN + "Total,3,8.5\n",
    "database client": "user|item|rating\n--+--+--\n" + BODY.replace(",", "|") + "(3 rows)\n",
    "closing remark": CLEAN + "\nExported by the shop, 3 May\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped("data/log.csv", "__MACOSX/._log.csv"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_gives_the_same_events(read_file, pairs, way):
    log = read_file(SAVED_AS[way])
    assert pairs(log) == EVENTS
    assert log.values.tolist() == [4.5, 3, 1]
    assert log.reading.rows == 3 + sum(log.reading.left_out.values())


def test_ids_stay_as_written_and_only_an_empty_cell_is_missing(read_file):
    items = ["007", "07", "7", "nan", "NA", "null", ""]
    log = read_file("user,item\n" + "".join(f"u,{item}\n" for item in items))
    assert log.item_ids.tolist() == ["007", "07", "7", "NA", "nan", "null"]
    assert (log.reading.rows, log.reading.left_out) == (7, {"no item": 1})


@pytest.mark.parametrize(
    ("written", "ids"),
    [
        (["17850.0", "17850", "12,00", "guest"], ["17850", "17850", "12", "guest"]),
        (["17,850", "1e+05", "1.2000e+01", '="007"'], ["17850", "100000", "12", "007"]),
        (["1.0", "1.5", "1"], ["1.0", "1.5", "1"]),
        (["17.000", "07.0"], ["17.000", "07.0"]),
        (["C1", "NULL", "C2"], ["C1", "C2"]),
        (["ann", "nan"], ["ann", "nan"]),
    ],
)
def test_ids_that_an_export_respelled(read_file, pairs, written, ids):
    log = read_file("user;item\n" + "".join(f"{user};a\n" for user in written))
    assert [user for user, _ in pairs(log)] == ids


@pytest.mark.parametrize(
    "text",
    [
        "user,item\nann,1\nTotal,2\n",
        "user,item\nAnn Lee,a\n\nBo Ek,b\n",
        "user,item\nguest,book\n1,2\n",
        'user,item,note\n1,a,\n2,b,"two\nshort lines"\n',
    ],
)
def test_rows_that_only_look_like_units_totals_or_remarks_stay(read_file, text):
    assert len(read_file(text)) == 2


@pytest.mark.parametrize(
    ("header", "usual", "closing", "newline"),
    [
        ("user,item", "u{},7", ["Acme Ltd 7,3"], "\r\r\n"),
        ("user,item", "u{},7", ["Acme Ltd 7,3"] * 50, "\n\n"),
        ("item,user,rating", "Film ({}),7,4", ["Total (2019),7,4"], "\n"),
        ("user,item,quantity", "u{},7,4", ["Total,3,4", "Total,4,"], "\n"),
    ],
)
def test_closing_rows_of_data_stay(read_file, header, usual, closing, newline):
    lines = [header, *map(usual.format, range(300)), *closing, ""]
    assert len(read_file(newline.join(lines))) == 300 + len(closing)


def test_an_empty_cell_is_no_unit(read_file):
    assert len(read_file("user,item,quantity\nguest,POST,\n1,2,3\n4,5,6\n")) == 3


def test_two_spellings_of_a_number_are_two_ids(read_file):
    assert len(read_file("user,item\na,1.0\nb,1.00\n").item_ids) == 2


@pytest.mark.parametrize("cell", ["4.00638e+12", "1.23457E+07"])
def test_ids_rounded_to_six_digits_are_refused(read_file, cell):
    with pytest.raises(KinrecError, match="rounded"):
        read_file(f"user,item\na,{cell}\nb,5\n")


IDS = st.text("ab07é电\uffee😀,;\t\"'\n #", min_size=1, max_size=4).filter(
    lambda text: text == text.strip() and "\n " not in text and "\n\t" not in text
)


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(events=st.lists(st.tuples(IDS, IDS), min_size=1, max_size=6), mark=st.sampled_from(",;\t"))
def test_what_a_csv_writer_writes_comes_back(read_file, pairs, events, mark):
    text = io.StringIO()
    csv.writer(text, delimiter=mark).writerows([("user", "item"), *events])
    log = read_file(text.getvalue())
    assert pairs(log) == events
    assert log.item_ids.tolist() == sorted({item for _, item in events})


def test_encodings_under_the_c_locale(tmp_path):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (tmp_path / encoding).write_text("user,item\nu,电影\nu,café\n", encoding)
    code = (
        "import sys; from kinrec.reading import read\n"
        "for path in sys.argv[1:]: print(ascii(read(path).item_ids.tolist()))"
    )
    c_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", code, *tmp_path.iterdir()]
    output = subprocess.check_output(command, env=c_locale, text=True)
    assert output.splitlines() == [ascii(["café", "电影"])] * 3


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        ("cp1252", "Hyvää päivää"),
        ("cp1250", "Książka dla dzieci"),
        ("cp1251", "Книга для детей"),
        ("cp932", "コーヒー豆"),
        ("gb18030", "儿童图书"),
    ],
)
def test_code_pages(read_file, encoding, title):
    text = "user,item,title\n" + "".join(f"{user},1,{title}\n" for user in range(1000, 1020))
    assert read_file(text.encode(encoding)).titles.tolist() == [title]


def test_another_code_page_is_noted_and_can_be_named(read_file):
    content = "user,item\nu,чай\n".encode("cp1251")
    assert "--encoding" in read_file(content).reading.notes[0]
    assert read_file(content, encoding="cp1251").item_ids.tolist() == ["чай"]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ('"1";"\\"88\\""\n"2";"089"\n', ['"88"', "089"]),
        ('user\titem\n1\t"Weird Al" hits\n2\tother\n', ['"Weird Al" hits', "other"]),
        ("user\titem\n1\ta,b,c,d\n2\te,f,g,h\n", ["a,b,c,d", "e,f,g,h"]),
        ("1\ta,b,c,d\n2\te,f,g,h\n", ["a,b,c,d", "e,f,g,h"]),
        ("user,item\n1,a::b\n#2,'c'\n", ["a::b", "'c'"]),
        ("u1,book\nu2,lamp\n", ["book", "lamp"]),
    ],
)
def test_cells_that_look_like_syntax(read_file, pairs, text, items):
    assert [item for _, item in pairs(read_file(text))] == items


@pytest.mark.parametrize(
    ("cell", "item"), [('"Weird Al" hits', '"Weird Al" hits'), ('"12"" mix"', '12" mix')]
)
def test_a_tsv_files_first_quote_may_come_late(read_file, cell, item):
    log = read_file("user\titem\n" + "1\ta\n" * 20_000 + f"2\t{cell}\n3\ta\n")
    assert log.item_ids.tolist() == [item, "a"]


@pytest.mark.parametrize("name", ["it's.csv", "a*[1]?.csv", "http:example", "user=7.parquet"])
def test_any_file_name_is_only_a_name(read_file, pairs, tmp_path, name):
    (tmp_path / "ab1c.csv").write_text("user,item\nother,file\n")
    assert pairs(read_file(CLEAN, name)) == EVENTS
    assert {path.name for path in tmp_path.iterdir()} == {name, "ab1c.csv"}


def test_adjacency_lists(read_file, pairs):
    log = read_file("0 5 06\n1\n2  5 \n")
    assert pairs(log) == [("0", "5"), ("0", "06"), ("2", "5")]
    assert (log.values, log.reading.rows, log.reading.left_out) == (None, 4, {"no item": 1})
    headed = read_file("user\titems\nann\ta\tb\nbo\tc\n", layout="adjacency")
    assert pairs(headed) == [("ann", "a"), ("ann", "b"), ("bo", "c")]


def test_even_lines_of_distinct_users_need_a_layout(read_file):
    text = "1 2 3\n2 4 5\n"
    with pytest.raises(KinrecError, match="--layout"):
        read_file(text)
    assert len(read_file(text, layout="adjacency")) == 4
    assert read_file(text, layout="table").values.tolist() == [3, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("user,item\n", "no rows"),
        ("user,item\n,a\n", "no row has both"),
        ("1\n2\n", "two cells"),
        ("Dear reader\nthis is a letter\n", "not plainly a log"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not CSV"),
        (CLEAN + "u3,b", "line 5 does not have 3 cells"),
        (CLEAN + "u3,b,1,2\n", "line 5 does not have 3 cells"),
        (CLEAN + 'u3,"b,1\nu4,c,2\n', "line 5 has a quote"),
        ('"1"\t"2"\n"3"\t"4', "line 2 has a quote"),
        (gzip.compress(CLEAN.encode())[:-9], "cut off"),
        (zipped("a.csv", "b.csv"), "a.csv, b.csv. Unpack"),
        (CLEAN + "u3", "line 5 does not have 3 cells"),
        ("user,item\nu,4.00638E+12\n", "line 2.*rounded"),
        ("user,item\nu," + "x" * 5000, "line 2.*limit"),
        ("user,item\nu," + "x" * 2**22, "limit of 2 MiB"),
        (gzip.compress(b"1,2\n" * 2**18) * 80, "limit of 64 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "file",
)
def test_bad_files_are_refused(read_file, content, message):
    with pytest.raises(KinrecError, match=f"^Cannot read log.csv: .*{message}"):
        read_file(content)


def test_paths_that_are_no_file(tmp_path):
    with pytest.raises(KinrecError, match="folder"):
        read(tmp_path)
    with pytest.raises(KinrecError, match="no such file"):
        read(tmp_path / "missing.csv")
