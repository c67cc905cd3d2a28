"""Files whose checksum matches, but whose content is wrong."""

import json
import struct
import zlib
from copy import deepcopy
from dataclasses import fields, is_dataclass
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from odd_logs import OddLog

import kinrec
from commands import run
from kinrec import modelfile
from kinrec.recommending.structure import RULES, rules_of
from kinrec.runtime.typed import annotations_of

PREAMBLE = struct.Struct("<8sIIQQ")
ARRAYS = np.ndarray, np.ndarray | None, Any
GONE = object()
REPLACEMENTS = [
    *(GONE, None, True, -1, 0, 2**31, 10**400, 0.5, float("nan"), "", "x", [], [1], [[]], {}),
    *({"x": 1}, {"array": 0}, {"array": -1}, {"type": "no_scorer", "fields": {}}),
    *("O", "<U1", ">i4", "<c8", "V0", "(9,9)i4", "<u8", [["field", "<f4"]], [2**62, 2**62], [-1]),
]
LOG = OddLog(
    size=60,
    times="distinct",
    values="stars",
    types="funnel",
    orders="of three",
    anonymous_share=0.5,
    context="category",
    item_attribute="category",
    user_attribute="category",
)
MODELS = {
    "filterbank": kinrec.FilterBank(effort="high", width=4),
    "bgcf": kinrec.BGCF(width=4, epochs=1),
    "rating": kinrec.RatingFilterBank(width=4, samples=2),
}


class File:
    """A model file taken apart, by the layout in docs/model-file.md."""

    def __init__(self, path):
        content = path.read_bytes()
        end = PREAMBLE.size + PREAMBLE.unpack_from(content)[3]
        self.path = path.with_name("changed.kinrec")
        self.header = json.loads(content[PREAMBLE.size : end])
        self.body = content[end + -end % 64 :]
        self.places = list(places_in(self.header))

    def write(self, header, body=None):
        rest = header + bytes(-(PREAMBLE.size + len(header)) % 64) + (body or self.body)
        sizes = zlib.crc32(rest), len(header), PREAMBLE.size + len(rest)
        self.path.unlink(missing_ok=True)  # An earlier model may still map it.
        self.path.write_bytes(PREAMBLE.pack(modelfile.MAGIC, 1, *sizes) + rest)
        return self.path

    def with_value(self, place, value):
        header = deepcopy(self.header)
        owner = reduce(getitem, place[:-1], header)
        if value is GONE:
            del owner[place[-1]]
        else:
            owner[place[-1]] = value
        return self.write(json.dumps(header).encode())

    def with_entry(self, part, position, value):
        """`part` is the path to an array, such as "ranker.kin"."""
        node = reduce(
            lambda own, name: own["fields"][name], part.split("."), {"fields": self.header["parts"]}
        )
        body, start = bytearray(self.body), 0
        for layout in self.header["arrays"][: node["array"] + 1]:
            array = np.frombuffer(body, layout["dtype"], int(np.prod(layout["shape"])), start)
            start += array.nbytes + -array.nbytes % 64
        array[position] = value
        return self.write(json.dumps(self.header).encode(), body)


def places_in(node, path=()):
    members = node.items() if isinstance(node, dict) else enumerate(node)
    for key, member in members:
        yield (*path, key)
        if isinstance(member, dict | list):
            yield from places_in(member, (*path, key))


def saved(model, folder):
    kinrec.fit(LOG.read(), model).with_rules(exclude="i1", rerank=12).save(folder / "model.kinrec")
    return File(folder / "model.kinrec")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return {name: saved(model, tmp_path_factory.mktemp(name)) for name, model in MODELS.items()}


def is_refused(path):
    """Otherwise it is described, and each request is answered or refused."""
    try:
        model = kinrec.load(path)
    except kinrec.KinrecError as error:
        return "is damaged" in str(error) or pytest.fail(str(error))
    assert run("inspect", path).status == 0
    for request in (
        lambda: model.recommend(["u1", "new0", "stranger"], explain=True, where="colour=red"),
        lambda: model.recommend(history="i2", sold_within="90d", at_most={"colour": 3}),
        lambda: model.similar("i2"),
        lambda: model.predict([("u1", "i2"), ("stranger", "new0")]),
    ):
        try:
            table = request()
        except kinrec.KinrecError:
            continue
        assert set(table["item"]) <= set(model.items)
    return False


@pytest.mark.parametrize("name", MODELS)
def test_a_file_that_is_only_put_together_again_works(files, name):
    assert not is_refused(files[name].write(json.dumps(files[name].header).encode()))


@pytest.mark.parametrize("name", MODELS)
@given(data=st.data())
def test_a_changed_header_is_refused_or_works(files, name, data):
    place = data.draw(st.sampled_from(files[name].places))
    refused = is_refused(
        files[name].with_value(place, value := data.draw(st.sampled_from(REPLACEMENTS)))
    )
    assert refused or not (place[0] == "arrays" and value is GONE)


@pytest.mark.parametrize(
    "header", [b"", b"null", b"[]", b"{}", b"\xff{", b"[" * 200_000, b"1" * 5000], ids=range(7)
)
def test_what_is_no_header_is_refused(files, header):
    assert is_refused(files["filterbank"].write(header))


@pytest.mark.parametrize("depth", [50, 400, 900])
def test_deeply_nested_parts_are_refused(files, depth):
    file = files["filterbank"]
    nested = f'"type_names": {"[" * depth}{"]" * depth}'
    header = json.dumps(file.header).replace('"type_names": ["cart", "purchase", "view"]', nested)
    assert is_refused(file.write(header.encode()))


@pytest.mark.parametrize(
    ("name", "part", "position", "value"),
    [
        ("filterbank", "log.users", 3, -1),
        ("filterbank", "log.item_ids.offsets", 2, 10**6),
        ("filterbank", "ranker.kin", -1, 20),
        ("filterbank", "ranker.histories.offsets", 0, 1),
        ("filterbank", "ranker.scorer.bank.graph.neighbours", 0, 2**32 - 1),
        ("filterbank", "ranker.scorer.bank.donors.users_of.entries", 0, 1000),
        ("filterbank", "ranker.scorer.bank.channels", 0, 1000),
        ("filterbank", "ranker.scorer.bank.prior.order", slice(2), 0),
        ("bgcf", "ranker.popularity.items", 0, 20),
        ("rating", "ranker.scorer.rated.items", 0, 20),
    ],
)
def test_an_index_out_of_range_is_refused_by_name(files, name, part, position, value):
    with pytest.raises(kinrec.KinrecError, match=f"its {part} is not valid"):
        kinrec.load(files[name].with_entry(part, position, value))


def test_every_stored_array_has_a_rule_and_every_rule_a_field():
    kinds = [kinrec.Recommender, *modelfile._TYPES.values()]
    assert RULES.keys() <= {base.__name__ for kind in kinds for base in kind.__mro__}
    for kind in kinds:
        names = {each.name for each in fields(kind)} if is_dataclass(kind) else {*kind._fields}
        arrays = {name for name in names if annotations_of(kind)[name] in ARRAYS}
        assert arrays <= rules_of(kind).keys() <= names, kind
