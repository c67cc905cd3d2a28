"""Whether the parts of a loaded model fit together. Kernels check no index, so this must."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from kinrec.data.log import MAX_EVENT_TYPES
from kinrec.kernels.chances import NUM_ACTIVITIES, NUM_CURVES
from kinrec.kernels.channels import NUM_CHANNELS
from kinrec.ratings.intervals import NUM_FEATURES
from kinrec.ratings.predictor import Predictor
from kinrec.recommending.listing import Lister
from kinrec.recommending.summary import Summary
from kinrec.runtime.typed import annotations_of, conforms
from kinrec.scoring.base import NUM_DRAWN

# A size has a name, and holds the first length that was met under that name.
Sizes = defaultdict[str, list[int]]
Rule = Callable[[Any, Sizes], bool]


def _is_size(length: int, size: str | int, sizes: Sizes) -> bool:
    """A name that ends in + is one more than that size, and one in ? is that size or 0."""
    if isinstance(size, int):
        return length == size
    if size.endswith("?") and not length:
        return True
    known, length = sizes[size.rstrip("+?")], length - size.endswith("+")
    if not known:
        known.append(length)
    return known[0] == length >= 0


def _array(kinds: str, *shape: str | int) -> Rule:
    def rule(array: Any, sizes: Sizes) -> bool:
        if not isinstance(array, np.ndarray) or array.dtype.kind not in kinds:
            return False
        lengths = zip(array.shape, shape, strict=True)
        return array.ndim == len(shape) and all(_is_size(*each, sizes) for each in lengths)

    return rule


def _floats(*shape: str | int) -> Rule:
    return _array("f", *shape)


def _indices(length: str, below: str | int) -> Rule:
    def rule(array: np.ndarray, sizes: Sizes) -> bool:
        if not _array("iu", length)(array, sizes):
            return False
        limits = [below] if isinstance(below, int) else sizes[below]
        # Taken as unsigned, a negative index is too large, which spares a second pass.
        unsigned = array.view(f"u{array.itemsize}")
        return not len(array) or all(int(unsigned.max()) < limit for limit in limits)

    return rule


def _distinct_items(length: str) -> Rule:
    def rule(array: np.ndarray, sizes: Sizes) -> bool:
        in_range = _indices(length, "items")(array, sizes)
        return in_range and np.bincount(array.astype(int)).max(initial=0) <= 1

    return rule


def _offsets(rows: str, entries: str = "entries") -> Rule:
    def rule(offsets: np.ndarray, sizes: Sizes) -> bool:
        if not _array("i", "offsets+")(offsets, sizes) or offsets[0]:
            return False
        fitting = _is_size(len(offsets) - 1, rows, sizes)
        ascending = bool((offsets[1:] >= offsets[:-1]).all())
        return fitting and ascending and _is_size(int(offsets[-1]), entries, sizes)

    return rule


def _between(lowest: float, highest: float = np.inf) -> Rule:
    return lambda number, sizes: lowest <= number <= highest


_POSITIVE = _between(5e-324)

# For each stored class, a rule for the fields that are named, which are checked in this order.
# The sizes "users" and "items" are the model's, and any other is its object's own. A dict in place
# of a rule shares sizes with a member: it has the member's name for each, and the owner's.
RULES: dict[str, dict[str, Rule | dict[str, str]]] = {
    "Texts": {"offsets": _offsets("rows"), "utf8": _array("u", "entries")},
    "Rows": {"offsets": _offsets("rows"), "entries": _indices("entries", "columns")},
    "Attribute": {
        "values": {"rows": "values"},
        "rows": {"rows": "rows", "columns": "values"},
        "numbers": _floats("rows?"),
    },
    "Attributes": {"ids columns titles": {"rows": "rows"}},
    "Log": {
        "user_ids": {"rows": "users"},
        "item_ids titles": {"rows": "items"},
        "users": _indices("events", "users"),
        "items": _indices("events", "items"),
        "times values": _floats("events"),
        "orders": _array("u", "events"),
        "types": _indices("events", MAX_EVENT_TYPES),
        "context": {"rows": "events"},
    },
    "Histories": {
        "offsets": _offsets("users"),
        "items": _indices("entries", "items"),
        "strengths ages recencies visits paces": _floats("entries"),
        "marks": _array("u", "entries"),
    },
    "Lister": {"log": {}, "together alike": {"rows": "items"}},
    "Ranker": {"kin": _distinct_items("items"), "degrees": _array("i", "items")},
    "Popularity": {"items": _distinct_items("items"), "scores": _floats("items")},
    "Segments": {
        "users": _floats("users+", "width"),
        "items": _floats("items", "width"),
        "offsets": _floats("items"),
    },
    "Calibration": {"exposure": _POSITIVE},
    "Curves": {
        "logarithmic": _array("b", NUM_CURVES),
        "knots levels": _floats(NUM_CURVES, "knots"),
        "weights": _floats(NUM_CURVES, NUM_ACTIVITIES),
        "bends": _floats(NUM_CURVES, 2),
    },
    "ItemGraph": {
        "offsets": _offsets("rows"),
        "neighbours": _indices("entries", "items"),
        "weights walks": _floats("entries"),
    },
    "Weighting": {"item_weights": _floats("items?"), "fading": _between(0, 1e6)},
    "Factors": {"vectors": _array("fi", "items?", "width"), "scales": _floats("items?")},
    "Prior": {"boosts floors": _floats("items"), "order": _distinct_items("warm")},
    "Donors": {
        "items_of": {"rows": "donors", "columns": "items"},
        "users_of": {"rows": "items", "columns": "donors"},
    },
    "Tokens": {
        "offsets": _offsets("rows"),
        "rarities": _floats("tokens"),
        "entries": _indices("entries", "tokens"),
        "weights": _floats("entries"),
        "width": lambda width, sizes: _is_size(width, "tokens", sizes),
    },
    "Bank": {
        "graph": {"rows": "items"},
        "alike tokens": {"rows": "described", "tokens": "tokens"},
        "num_types": _between(0, MAX_EVENT_TYPES),
        "unit_scales": _floats("items"),
        "item_features": _floats("items", "features"),
        "channels": _indices("channels", NUM_CHANNELS),
        "num_candidates": _between(1, 2**31),
    },
    "Readout": {"hidden": _floats("units", "inputs"), "output": _floats("units")},
    "NewItems": {
        "items": _distinct_items("new"),
        "shares": _floats("new"),
        "references": _indices("references", "items"),
        "token_shares": _floats("tokens"),
    },
    "FilterBankScorer": {"bank new_items": {"tokens": "tokens"}},
    "NeighbourScorer": {"graph": {"rows": "items"}},
    "DenseScorer": {"weights": _floats("items", "items")},
    "FoldInScorer": {"factors": {"width": "width"}, "prior": _floats("width")},
    "VectorScorer": {"users": _floats("users", "width"), "drawn_vectors": {"width": "width"}},
    "DrawnVectors": {
        "users": {"rows": "users", "width": "width"},
        "items": {"rows": "items", "width": "width"},
    },
    "Shifts": {
        "codes": _array("i", "rows", NUM_DRAWN, "members", "columns"),
        "scales": _floats("rows", NUM_DRAWN, "members"),
        "basis": _floats("directions", "width"),
    },
    "TowerScorer": {"users": _floats("users", "both"), "items": _floats("items", "both")},
    "Tower": {
        "first_bias": _floats("first"),
        "second": _floats("first", "second"),
        "second_bias": _floats("second"),
        "third": _floats("second", "third"),
        "third_bias": _floats("third"),
        "output": _floats("third", 1),
        "output_bias": _floats(1),
    },
    "Rated": {
        "offsets": _offsets("users"),
        "items": _indices("entries", "items"),
        "values times": _floats("entries"),
    },
    "Scale": {"deviation": _POSITIVE},
    "Intervals": {"weights": _floats(NUM_FEATURES)},
    "Predictor": {
        "variance": _POSITIVE,
        "item_counts": _array("i", "items"),
        "item_variances": _floats("items"),
    },
    "BiasRater": {"item_biases": _floats("items"), "user_shrinkage": _POSITIVE},
    "Draws": {
        "vectors": _floats("draws", "items", "width"),
        "roots": _floats("draws", "items"),
        "coefficients": _floats("draws", "features", "width"),
        "prior_precisions": _floats("draws", "width"),
        "precisions": _floats("draws"),
    },
    "Profiles": {
        "directions": _floats("items", "width"),
        "attributes": _floats("users", "own"),
        "mean_direction": _floats("width"),
        "least_count": _between(0, 2**31),
    },
    "BankRater": {
        "graphs": {"rows": "items"},
        "item_features": _floats("features", "items"),
        "described_items": _array("b", "items"),
    },
    "SparseShift": {
        "offsets": _offsets("items"),
        "neighbours": _indices("entries", "items"),
        "weights": _floats("entries"),
    },
    "LowRankShift": {"vectors": _floats("items", "rank")},
    "Diffuser": {"item_facts": _floats("items", 3), "taps": _between(1, 1000)},
    "Layer": {"coefficients": _floats("taps", "inputs", "outputs"), "bias": _floats("outputs")},
    "Dense": {"weights": _floats("inputs", "outputs"), "bias": _floats("outputs")},
    "Decoder": {"mixes": _floats("forms", "levels"), "bias": _floats("levels")},
    "GCMCRater": {
        "levels": _floats("levels"),
        "item_counts": _array("i", "items"),
        "messages": _floats("senders", "hidden"),
        "items": _floats("items", "width"),
        "dense": {"inputs": "hidden"},
        "decoder": {"levels": "levels"},
    },
}

# What no rule for one field can say.
_AGREEMENTS: dict[str, Callable[[Any], bool]] = {
    "Attribute": lambda own: own.kind != "number" or len(own.numbers) == len(own.rows.offsets) - 1,
    "Log": lambda own: own.goal in (None, *own.type_names),
    "Factors": lambda own: (
        len(own.vectors) == len(own.scales) == len(own.weighting.item_weights)
        and bool(len(own.vectors)) == bool(own.vectors.shape[1])
    ),
    "Bank": lambda own: not own.tokens.width or len(own.alike.offsets) == len(own.graph.offsets),
    "FilterBankScorer": lambda own: own.readout.hidden.shape[1] == own.num_features,
    "Shifts": lambda own: len(own.basis) == own.codes.shape[2] * own.codes.shape[3],
    "Predictor": lambda own: own.intervals is not None,
    "BankRater": lambda own: own.draws.coefficients.shape[1] == own.profiles.num_features,
    "NetworkRater": lambda own: (
        [own.diffuser.width, *(len(layer.bias) for layer in own.network.layers)]
        == [*(layer.coefficients.shape[1] for layer in own.network.layers), 1]
    ),
    "GCMCRater": lambda own: (
        len(own.messages) == len(own.levels) * len(own.items)
        and len(own.dense.bias) == len(own.decoder.mixes) * own.items.shape[1]
    ),
}


def first_fault(model: Lister) -> str | None:
    """The path to a part that does not fit, such as "ranker.kin"."""
    if not conforms(summary := model.summary, Summary):
        return "summary"
    if fault := next(_faults(model, defaultdict(list)), None):
        return fault.strip(".")
    facts, rates = summary["log"], isinstance(model.ranker.scorer, Predictor)
    has_ratings = facts["ratings"] is not None and len(facts["scale"] or ()) == 2
    return "summary" if rates != (summary["task"] == "rating") or rates > has_ratings else None


def rules_of(kind: type) -> dict[str, Rule | dict[str, str]]:
    """By field, with those of its bases."""
    tables = (RULES.get(base.__name__, {}) for base in reversed(kind.__mro__))
    return {name: rule for own in tables for names, rule in own.items() for name in names.split()}


def _faults(owner: Any, sizes: Sizes) -> Iterator[str]:
    """Only the first is to be asked for, as later rules rely on earlier ones."""
    rules, annotations = rules_of(type(owner)), annotations_of(type(owner))
    stored = getattr(owner, "_fields", None) or vars(owner)
    for name in rules | {name: None for name in annotations if name in stored}:
        value, rule = getattr(owner, name), rules.get(name, {})
        if not conforms(value, annotations[name]):
            yield f".{name}"
        elif value is None and annotations[name] is not Any:
            continue
        elif isinstance(rule, dict):
            shared = {"users": "users", "items": "items"} | rule
            for member in value if type(value) is tuple else [value]:
                if is_dataclass(member) or isinstance(member, tuple):
                    own = defaultdict(list, {inner: sizes[shared[inner]] for inner in shared})
                    yield from (f".{name}{fault}" for fault in _faults(member, own))
        elif not rule(value, sizes):
            yield f".{name}"
    if (agrees := _AGREEMENTS.get(type(owner).__name__)) and not agrees(owner):
        yield "."
