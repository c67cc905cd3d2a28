import csv
import gzip
import io
import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kinrec.errors import KinrecError
from kinrec.reading import read

CLEAN = "user,item,rating\nu1,007,4.5\nu2,café,3\nu1,7,1\n"
BODY = CLEAN.partition("\n")[2]
EVENTS = [("u1", "007"), ("u2", "café"), ("u1", "7")]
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
    "gzip": gzip.compress(CLEAN.encode()),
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
