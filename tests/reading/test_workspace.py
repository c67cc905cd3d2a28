import signal
import threading

import pytest

from kinrec.reading.table import open_workspace
from kinrec.runtime.threads import use_threads


def test_duckdb_keeps_to_the_thread_budget_and_fetches_no_extension():
    names = ("threads", "autoinstall_known_extensions", "autoload_known_extensions")
    with use_threads(3), open_workspace() as workspace:
        query = "SELECT " + ", ".join(f"current_setting('{name}')" for name in names)
        assert workspace.database.execute(query).fetchall() == [(3, False, False)]


def test_the_temporary_folders_name_is_only_a_name(read_file, tmp_path, monkeypatch):
    (folder := tmp_path / "c0=it's [a]*").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    for text in ("user,item\nu,a\n", '{"user": "u", "item": "a"}', "u 1 2\nv1\n"):
        layout = "adjacency" if text.startswith("u ") else None
        assert read_file(text, layout=layout).user_ids.tolist() == ["u"]
    assert not list(folder.iterdir())


def test_ctrl_c_during_a_query_is_an_interrupt_and_leaves_no_file():
    def query_for_long(workspace):
        workspace.stage(b"scratch")
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        workspace.database.execute("SELECT sum(hash(range)) FROM range(10_000_000_000)").fetchall()

    # A run in the background starts with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), use_threads(1), open_workspace() as workspace:
            query_for_long(workspace)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert not workspace.copy.parent.exists()
