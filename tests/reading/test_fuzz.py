"""Seeded random files: each is read soundly or refused with a KinrecError."""

import gzip
import io
import random
import zipfile

import numpy as np
import pandas as pd
import pytest

from kinrec.errors import KinrecError
from kinrec.reading import read, read_attributes, read_pairs

CASES = 12
FRAME = pd.DataFrame(
    {
        "user": ["u1", "u2", "u1", None],
        "item": [7, 8, 9, 7],
        "rating": [4.5, 3, None, 1],
        "date": ["29/01/2021 07:01", "01/02/2021 08:00", "02/02/2021 09:30", None],
        "title": ['Mug, "red"', "Café", "a|b", "['x', 'y']"],
        "order": [1, 2, 3, 4],
    }
)
NAMES = [*FRAME, "event", "time", "quantity", "id", "", "it's", '"', "user"]
CELLS = [
    *("", " ", "1", "2", "007", "7.0", "-1", "1e999", "1e+05", "4.1E+12", "1,234", "1.234", "(2)"),
    *("NA", "nan", "-", "Total", "# x", "(3 rows)", "buy", "a b", "é", "\0", "\n", "'", '"', "\\"),
    *("[", "[]", "[1, [2]]", '["\\ud800"]', '="1"', '=""', "a|b", "::", "$5", "9" * 30, "\u0663"),
    *("2021-01-29", "0000-00-00", "31/02/2021", "1 Jan 21", "25:61", "7:01", "1611878400", "44225"),
]


def saved(write):
    write(content := io.BytesIO())
    return content.getvalue()


SEEDS = {
    "csv": FRAME.to_csv(index=False).encode(),
    "tsv": FRAME.iloc[:, :4].to_csv(index=False, header=False, sep="\t").encode(),
    "adjacency": b"0 5 6\n1\n2 5\n",
    "json": FRAME.to_json(orient="records", lines=True).encode(),
    "gzip": gzip.compress(FRAME.to_csv().encode(), mtime=0),
    "parquet": FRAME.to_parquet(compression=None),
    "xlsx": saved(lambda file: FRAME.to_excel(file, index=False)),
}


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(content) + 1)
        piece = rng.choice([rng.randbytes(1), rng.choice([*CELLS, *",;\t"]).encode()])
        content[at : at + rng.choice([0, len(piece), len(piece), 20])] = piece
    return bytes(content)


def mutated_sheet(rng):
    """Damage inside the zip file, which its checksums would otherwise catch."""
    with zipfile.ZipFile(io.BytesIO(SEEDS["xlsx"])) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    parts["xl/worksheets/sheet1.xml"] = mutated(parts["xl/worksheets/sheet1.xml"], rng)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()


def generated(rng):
    names = ["user", "item", *rng.sample(NAMES, rng.randint(0, 4))]
    choices = [rng.sample(CELLS, rng.randint(1, 3)) for _ in names]
    rows = [list(map(rng.choice, choices)) for _ in range(rng.randint(0, 5))]
    frame = pd.DataFrame(rows, columns=names)
    return frame.to_csv(index=False, header=rng.random() < 0.8, sep=rng.choice(",;\t| ")).encode()


def random_file(kind, seed):
    rng = random.Random(f"{kind} {seed}")
    if kind in SEEDS:
        return mutated(SEEDS[kind], rng)
    return mutated_sheet(rng) if kind == "sheet" else generated(rng)


def check_ids(ids, codes):
    assert ids.tolist() == sorted(set(ids.tolist()))
    assert np.unique(codes).tolist() == list(range(len(ids)))


def check_numbers(numbers, notes):
    """NaN stands only for an empty cell, which a note counts."""
    if numbers is not None:
        assert not np.isinf(numbers).any()
        assert not np.isnan(numbers).any() or any("with no" in note for note in notes)


def check_log(path):
    log = read(path, threads=1)
    check_ids(log.user_ids, log.users)
    check_ids(log.item_ids, log.items)
    assert "" not in log.user_ids.tolist() + log.item_ids.tolist()
    check_numbers(log.times, log.reading.notes)
    check_numbers(log.values, log.reading.notes)


def check_pairs(path):
    pairs = read_pairs(path, threads=1)
    check_ids(pairs.user_ids, pairs.users)
    check_ids(pairs.item_ids, pairs.items)
    assert pairs.times is None or not np.isinf(pairs.times).any()


def check_attributes(path):
    table = read_attributes(path, "item", threads=1)
    check_ids(table.ids, np.arange(len(table.ids)))
    for column in table.columns:
        assert len(column.rows.offsets) == len(table.ids) + 1
        assert not np.isinf(column.numbers).any()


CHECKS = check_log, check_pairs, check_attributes


def is_read(kind, seed, path):
    path.write_bytes(random_file(kind, seed))
    try:
        CHECKS[seed % len(CHECKS)](path)
    except KinrecError:
        return False
    return True


@pytest.mark.parametrize("kind", [*SEEDS, "sheet"])
def test_damaged_files(tmp_path, kind):
    assert False in {is_read(kind, seed, tmp_path / "file") for seed in range(CASES)}


def test_generated_tables(tmp_path):
    outcomes = {is_read("table", seed, tmp_path / "file") for seed in range(4 * CASES)}
    assert outcomes == {True, False}
