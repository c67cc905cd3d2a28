"""The model file: a JSON header and raw arrays. docs/model-file.md gives the layout."""

from __future__ import annotations

import json
import math
import mmap
import struct
import zlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kinrec.data.attributes import Attribute, Attributes
from kinrec.data.ids import Ids, Texts
from kinrec.data.log import Log
from kinrec.data.ratings import Scale
from kinrec.errors import KinrecError
from kinrec.graphs.shifts import LowRankShift, SparseShift
from kinrec.kernels.als import Factors, Weighting
from kinrec.kernels.candidates import Prior
from kinrec.kernels.chances import Curves
from kinrec.kernels.channels import Bank, Donors
from kinrec.kernels.graph import ItemGraph
from kinrec.kernels.posterior import Draws
from kinrec.kernels.rated import Rated
from kinrec.kernels.rows import Histories, Rows
from kinrec.kernels.tokens import Tokens
from kinrec.ratings.bank import BankRater, Profiles
from kinrec.ratings.gcmc import Decoder, Dense, GCMCRater
from kinrec.ratings.intervals import Intervals
from kinrec.ratings.network import Diffuser, Layer, Network, NetworkRater
from kinrec.ratings.predictor import Predictor
from kinrec.ratings.rater import BiasRater
from kinrec.runtime.files import replace_atomically
from kinrec.scoring.calibration import Calibration
from kinrec.scoring.filterbank import FilterBankScorer, Readout
from kinrec.scoring.new_items import NewItems
from kinrec.scoring.ranking import Popularity, Ranker
from kinrec.scoring.segments import Segments
from kinrec.scoring.simple import DenseScorer, FactorScorer, NeighbourScorer, NoScorer
from kinrec.scoring.vectors import DrawnVectors, Shifts, Tower, TowerScorer, VectorScorer

FORMAT_VERSION = 1
MAGIC = b"\x89KINREC\n"

# Magic, format version, CRC-32 of all that follows, header length, file length.
_PREAMBLE = struct.Struct("<8sIIQQ")
_ALIGNMENT = 64
_DTYPES = {"|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8"}
_REMEDY = "Copy it again, or fit the model again."

# The only types that a file can name. These names and the types' field names are the format.
_TYPES: dict[str, type] = {
    "texts": Texts,
    "ids": Ids,
    "histories": Histories,
    "rows": Rows,
    "popularity": Popularity,
    "ranker": Ranker,
    "weighting": Weighting,
    "factors": Factors,
    "item_graph": ItemGraph,
    "prior": Prior,
    "donors": Donors,
    "bank": Bank,
    "readout": Readout,
    "filterbank_scorer": FilterBankScorer,
    "factor_scorer": FactorScorer,
    "dense_scorer": DenseScorer,
    "neighbour_scorer": NeighbourScorer,
    "tower": Tower,
    "shifts": Shifts,
    "drawn_vectors": DrawnVectors,
    "vector_scorer": VectorScorer,
    "tower_scorer": TowerScorer,
    "no_scorer": NoScorer,
    "attribute": Attribute,
    "attributes": Attributes,
    "log": Log,
    "tokens": Tokens,
    "segments": Segments,
    "new_items": NewItems,
    "curves": Curves,
    "calibration": Calibration,
    "rated": Rated,
    "scale": Scale,
    "intervals": Intervals,
    "predictor": Predictor,
    "bias_rater": BiasRater,
    "draws": Draws,
    "profiles": Profiles,
    "bank_rater": BankRater,
    "sparse_shift": SparseShift,
    "low_rank_shift": LowRankShift,
    "diffuser": Diffuser,
    "layer": Layer,
    "network": Network,
    "network_rater": NetworkRater,
    "gcmc_dense": Dense,
    "gcmc_decoder": Decoder,
    "gcmc_rater": GCMCRater,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}


def is_model_file(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return path.is_file() and file.read(len(MAGIC)) == MAGIC
    except OSError:
        return False


def write(path: Path, summary: dict[str, Any], parts: dict[str, Any]) -> None:
    arrays: list[np.ndarray] = []
    tree = {name: _encode(part, arrays) for name, part in parts.items()}
    layouts = [{"dtype": array.dtype.str, "shape": array.shape} for array in arrays]
    header = json.dumps({"summary": summary, "parts": tree, "arrays": layouts}).encode()
    with replace_atomically(path) as file:
        file.seek(_PREAMBLE.size)
        checksum = 0
        chunks = [memoryview(header), *(np.ravel(array).view(np.uint8).data for array in arrays)]
        for chunk in chunks:
            padding = bytes(-(file.tell() + len(chunk)) % _ALIGNMENT)
            checksum = zlib.crc32(padding, zlib.crc32(chunk, checksum))
            file.writelines([chunk, padding])
        length = file.tell()
        file.seek(0)
        file.write(_PREAMBLE.pack(MAGIC, FORMAT_VERSION, checksum, len(header), length))


def read(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The summary and parts that were written, with their arrays memory-mapped."""
    try:
        with path.open("rb") as file:
            preamble = file.read(_PREAMBLE.size)
            if not preamble or not MAGIC.startswith(preamble[: len(MAGIC)]):
                cause = "not a kinrec model file" if preamble else "empty"
                raise KinrecError(f"{path} is {cause}. Make a model with kinrec fit.")
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise KinrecError(f"Cannot open {path}: {error.strerror}. Check the path.") from error

    if len(content) < _PREAMBLE.size:
        raise KinrecError(f"{path} is cut short. {_REMEDY}")
    _, version, checksum, header_length, length = _PREAMBLE.unpack(preamble)
    if version > FORMAT_VERSION:
        raise KinrecError(
            f"{path} has format {version}, from a later kinrec; this one reads up to format"
            f" {FORMAT_VERSION}. Upgrade kinrec."
        )
    if len(content) < length:
        raise KinrecError(
            f"{path} is cut short, at {len(content):,} of {length:,} bytes. {_REMEDY}"
        )
    if version == 0 or len(content) > length or zlib.crc32(content[_PREAMBLE.size :]) != checksum:
        raise damaged(path, "its checksum does not match")
    try:
        header_end = _PREAMBLE.size + header_length
        header = json.loads(bytes(content[_PREAMBLE.size : header_end]))
        arrays = list(_map_arrays(content, header_end, header["arrays"]))
        parts = {name: _decode(part, arrays) for name, part in header["parts"].items()}
        return header["summary"], parts
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(path, "its header is not valid") from error


def damaged(path: Path, cause: str) -> KinrecError:
    return KinrecError(f"{path} is damaged: {cause}. {_REMEDY}")


def _map_arrays(content: memoryview, start: int, layouts: list[Any]) -> Iterator[np.ndarray]:
    longest = max(len(content), 1 << 16)  # Even an empty array's width sizes scratch space.
    for layout in layouts:
        start += -start % _ALIGNMENT
        dtype, shape = layout["dtype"], layout["shape"]
        bounded = all(type(length) is int and 0 <= length <= longest for length in shape)
        if dtype not in _DTYPES or not bounded or math.prod(shape) > len(content):
            raise ValueError(f"No array has the layout {layout}.")
        array = np.frombuffer(content, dtype, math.prod(shape), start).reshape(shape)
        start += array.nbytes
        yield array
    if start + -start % _ALIGNMENT != len(content):
        raise ValueError("The arrays do not fill the file.")


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        if not any(value is earlier for earlier in arrays):  # Parts may share an array.
            arrays.append(value)
        return {"array": next(at for at, array in enumerate(arrays) if array is value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if type(value) is tuple:
        return [_encode(member, arrays) for member in value]
    if is_dataclass(value):
        names = [each.name for each in fields(value) if each.metadata.get("stored", True)]
    else:
        names = value._fields
    members = {name: _encode(getattr(value, name), arrays) for name in names}
    return {"type": _NAMES[type(value)], "fields": members}


def _decode(node: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(node, list):
        return tuple(_decode(member, arrays) for member in node)
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return arrays[node["array"]]
    members = {name: _decode(member, arrays) for name, member in node["fields"].items()}
    return _TYPES[node["type"]](**members)
