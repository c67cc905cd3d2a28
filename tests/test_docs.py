"""The examples in the README and the manual run as they are written.

Blocks marked `sh` or `python` run here, and `console` ones against a real server. An unmarked block
is a synopsis, or needs a cluster or a data set: it may name only commands and options that exist.
"""

import json
import re
import shlex
import shutil
import subprocess
import tomllib
from contextlib import ExitStack

import httpx
import pytest

import dev
from benchmarks.serving_load import running
from commands import run
from logs import ROOT
from manual import PAGES, blocks


def pages_with(*languages):
    pages = [page for page in PAGES if any(kind in languages for kind, _ in blocks(page))]
    return pytest.mark.parametrize("page", pages)


def run_commands(code):
    for line in code.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        status, _, err = run(*arguments)
        assert (program, status) == ("kinrec", 0), err


def run_session(code):
    """Whatever address a server is given, it listens on a free port of loopback."""
    with ExitStack() as stack:
        for line in re.findall(r"^\$ (.*)", code, re.MULTILINE):
            words = shlex.split(line)
            if words[:2] == ["kinrec", "serve"]:
                server = stack.enter_context(running(*words, "--host", "127.0.0.1", "--port", 0))
                address = f"127.0.0.1:{server.port}"
                assert httpx.get(f"http://{address}/health", timeout=60, trust_env=False).is_success
            elif not shutil.which(words[0]):
                pytest.skip(f"{words[0]} is not installed")
            elif words[0] == "curl":
                words = [word.replace("127.0.0.1:8000", address) for word in words]
                answer = subprocess.check_output([*words, "--fail", "--silent", "--noproxy", "*"])
                assert json.loads(answer)["items"]
            else:
                subprocess.run(line, shell=True, check=True)


@pages_with("sh", "python", "console")
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KINREC_API_KEY", raising=False)
    names = {}
    runners = {"sh": run_commands, "python": lambda code: exec(code, names), "console": run_session}
    for language, code in blocks(page):
        if language:
            runners[language](code)


def test_no_block_is_in_a_language_that_is_not_run():
    languages = {language for page in PAGES for language, _ in blocks(page)}
    assert languages <= {"sh", "python", "console", ""}


@pages_with("")
def test_a_synopsis_names_only_commands_and_options_that_exist(page):
    code = "".join(code for language, code in blocks(page) if not language)
    assert set(re.findall(r"dev\.py (\w+)", code)) <= set(dev.TASKS)
    for command, rest in re.findall(r"^kinrec (\w+)(.*)", code, re.MULTILINE):
        subcommands = re.findall(r"bgcf|lab", rest) if command == "reproduce" else []
        for words in [[command, each] for each in subcommands] or [[command]]:
            status, text, _ = run(*words, "--help")
            assert status == 0
            assert options_in(rest) <= options_in(text), words


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


def test_installs_are_from_the_clone_and_name_extras_that_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    text = "".join((ROOT / page).read_text("utf-8") for page in PAGES)
    assert not re.findall(r"""pip install ["']?kinrec.*""", text)
    named = ",".join(re.findall(r'"\.\[([\w,]+)\]"', text)).split(",")
    assert set(named) <= set(project["optional-dependencies"])


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    path = ROOT / page
    targets = re.findall(r"\]\(([\w./-]+)[#)]", path.read_text("utf-8"))
    assert [target for target in targets if not (path.parent / target).exists()] == []
