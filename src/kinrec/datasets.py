"""MovieLens by name, from its publisher or from a folder."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zipfile import ZipFile

from kinrec.data.log import Log
from kinrec.errors import KinrecError
from kinrec.reading import read
from kinrec.runtime.progress import stage

_PUBLISHER = "https://files.grouplens.org/datasets/movielens/"


class _Release(NamedTuple):
    ratings: str
    sha256: str


# The archives' checksums are those that TensorFlow Datasets lists.
_RELEASES = {
    "100k": _Release("u.data", "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229"),
    "1m": _Release(
        "ratings.dat", "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20"
    ),
    "20m": _Release(
        "ratings.csv", "96f243c338a8665f6bcc89c53edf6ee39162a846940de6b7c8c48aeada765ff3"
    ),
    "25m": _Release(
        "ratings.csv", "8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa"
    ),
    "latest-small": _Release(
        "ratings.csv", "696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436"
    ),
}


def movielens(name: str = "100k", folder: str | PathLike[str] | None = None) -> Log:
    """The ratings of a MovieLens data set, with their times. GroupLens's terms of use apply.

    Args:
        name: "100k", "1m", "20m", "25m" or "latest-small".
        folder: The unpacked data set, such as ml-100k, or the folder that holds it. Without one
            the archive is downloaded once, checked against its SHA-256, and kept in the user's
            cache or in the folder that the environment variable KINREC_DATA names.
    """
    name = str(name).lower().removeprefix("ml-")
    if name not in _RELEASES:
        raise KinrecError(f"There is no MovieLens {name!r}. Choose from {', '.join(_RELEASES)}.")
    if folder is not None:
        return _read(_found(name, Path(folder).expanduser()))
    # Unpacked anew each time, because only the archive has a checksum.
    with ZipFile(_downloaded(name)) as archive, TemporaryDirectory() as unpacked:
        return _read(Path(archive.extract(f"ml-{name}/{_RELEASES[name].ratings}", unpacked)))


def _read(path: Path) -> Log:
    return read(
        path, user_column=1, item_column=2, value_column=3, time_column=4, value_kind="rating"
    )


def _found(name: str, folder: Path) -> Path:
    file = _RELEASES[name].ratings
    for place in (folder / f"ml-{name}", folder):
        for path in (place / file, place / f"{file}.gz"):
            if path.is_file():
                return path
    raise KinrecError(
        f"{folder} has neither {file} nor ml-{name}/{file}. Unpack ml-{name}.zip there, or leave"
        " the folder out to download it."
    )


def _downloaded(name: str) -> Path:
    import pooch

    archive, release = f"ml-{name}.zip", _RELEASES[name]
    cache = pooch.create(
        pooch.os_cache("kinrec"), _PUBLISHER, registry={archive: release.sha256}, env="KINREC_DATA"
    )
    try:
        with stage(f"Fetching {archive}"):
            return Path(cache.fetch(archive))
    except (OSError, ValueError) as error:
        raise KinrecError(
            f"Cannot fetch {_PUBLISHER}{archive}: {str(error).rstrip('.')}. Try again, or"
            " download and unpack it yourself and give its folder."
        ) from error
