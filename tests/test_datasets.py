"""MovieLens from a folder, and from a local server that stands in for its publisher."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from zipfile import ZipFile

import pytest

import kinrec
from kinrec import KinrecError, datasets

EVENTS = [
    ("1", "10", "4", "900000000"),
    ("2", "10", "1", "900000005"),
    ("2", "7", "5", "900000009"),
]
FILES = {
    "100k": ("u.data", "\t", ""),
    "1m": ("ratings.dat", "::", ""),
    "25m": ("ratings.csv", ",", "userId,movieId,rating,timestamp\n"),
}


def text_of(name):
    _, separator, header = FILES[name]
    return header + "".join(separator.join(event) + "\n" for event in EVENTS)


def events_of(log):
    numbers = (column.astype(int).astype(str) for column in (log.ratings, log.times))
    ids = log.user_ids.take(log.users), log.item_ids.take(log.items)
    return list(zip(*ids, *numbers, strict=True))


@pytest.fixture(autouse=True)
def published(tmp_path, monkeypatch):
    """The archive that the server offers."""
    archive = tmp_path / "site" / "ml-100k.zip"
    archive.parent.mkdir()
    with ZipFile(archive, "w") as file:
        file.writestr("ml-100k/u.data", text_of("100k"))
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    handler = partial(SimpleHTTPRequestHandler, directory=archive.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(datasets, "_PUBLISHER", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setitem(datasets._RELEASES, "100k", datasets._Release("u.data", digest))
        monkeypatch.setenv("KINREC_DATA", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield archive
        server.shutdown()


def test_it_is_downloaded_once(published):
    assert events_of(kinrec.movielens()) == EVENTS
    published.unlink()
    assert events_of(kinrec.movielens("ml-100K")) == EVENTS


def test_a_damaged_cache_is_fetched_again(tmp_path):
    kinrec.movielens()
    (tmp_path / "cache" / "ml-100k.zip").write_bytes(b"PK")
    assert events_of(kinrec.movielens()) == EVENTS


def test_an_archive_with_another_checksum_is_refused_and_not_kept(published, tmp_path):
    published.write_bytes(published.read_bytes() + b" ")
    with pytest.raises(KinrecError, match="SHA256"):
        kinrec.movielens()
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_failed_download_names_the_other_way(published):
    published.unlink()
    with pytest.raises(KinrecError, match=r"404.*give its folder"):
        kinrec.movielens()


@pytest.mark.parametrize("name", FILES)
def test_a_folder_or_its_parent_is_read(name, tmp_path):
    folder = tmp_path / f"ml-{name}"
    folder.mkdir()
    (folder / FILES[name][0]).write_text(text_of(name))
    assert events_of(kinrec.movielens(name, folder)) == EVENTS
    assert events_of(kinrec.movielens(name, tmp_path)) == EVENTS


def test_a_wrong_name_or_folder_is_refused(tmp_path):
    with pytest.raises(KinrecError, match="Choose from 100k"):
        kinrec.movielens("2m")
    with pytest.raises(KinrecError, match=r"neither u\.data"):
        kinrec.movielens(folder=tmp_path)
