"""Follows each page of the manual from top to bottom, in a folder with the files that it names."""

import ast
import builtins
import inspect
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.docs import shell
from tests.docs.pages import PAGES, ROOT, examples, name_of
from tests.docs.workshop import furnish

# Each takes ten seconds or more, in work that other tests do. SELFRIGHT_SLOW_EXAMPLES=1 runs them here too.
# Without it, the examples after a slow `learn` meet the workshop's default model.
SLOW = re.compile(
    r"""
      selfright\ demo                             # tests/test_install.py
    | selfright\ export                           # tests/export
    | method[ =]"?(pid-piper|confix|rnn)\b        # tests/vehicle, tests/plant
    | fly_guarded\( | fly_tuned\(                 # tests/trials
    | while\ not\ vehicle\.done                   # tests/sim/served
    """,
    re.VERBOSE,
)
PYTHON_PAGE = ROOT / "docs/reference/python.md"


def runnable(page):
    return [example for example in examples(page) if example.kind in ("command", "python")]


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workshop")
    furnish(folder)
    return folder


@pytest.fixture
def follow(workshop, tmp_path, monkeypatch):
    """Runs a page's examples, and gives the names that its Python has made."""
    monkeypatch.chdir(shutil.copytree(workshop, tmp_path / "work"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("SELFRIGHT_SIGNING_KEY", raising=False)

    def run(page):
        names = {}
        for kind, text in runnable(page):
            if SLOW.search(text) and not os.environ.get("SELFRIGHT_SLOW_EXAMPLES"):
                continue
            if kind == "python":
                exec(compile(text, f"an example in {page.name}", "exec"), names)
                continue
            calls = shell.calls(text)
            assert calls, text
            for arguments in calls:
                status, printed = shell.run(arguments)
                assert status in (0, 1), f"{text}\n{printed}"
        return names

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page) and page != PYTHON_PAGE], ids=name_of)
def test_the_examples_of_a_page_run(follow, page):
    follow(page)


def test_the_python_page_finds_what_it_says(follow):
    names = follow(PYTHON_PAGE)
    assert (names["alarm"].culprit, names["model"].flights) == ("gps", 2)
    assert [(each.culprit, each.end is None) for each in names["findings"]] == [("gps", True), ("gps", False)]
    (leak,) = names["checked"].to_frame().filter(severity="alarm").to_dicts()
    assert (leak["culprit"], names["told"][0].raised, names["live"].blamed) == ("outflow", leak["raised"], ("outflow",))
    assert 300 <= leak["raised"] <= 310
    assert "GPS" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("page", "example"),
    [
        pytest.param(page, example, id=f"{page.name}: {SLOW.search(example.text)[0]}")
        for page in PAGES
        for example in runnable(page)
        if SLOW.search(example.text)
    ],
)
def test_a_slow_example_has_real_options_and_arguments(page, example):
    if example.kind == "command":
        assert [shell.parse(arguments) for arguments in shell.calls(example.text)]
        return
    blocks = [each for each in runnable(page) if each.kind == "python"]
    assert not faults_in("\n".join(block.text for block in blocks[: blocks.index(example) + 1]))


def faults_in(source):
    """Names that nothing defines, and calls that do not fit the imported function. Only the imports are run."""
    nodes, imported = list(ast.walk(ast.parse(source))), {}
    exec("\n".join(ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)), imported)
    made = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    made |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    made |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    faults = sorted({node.id for node in nodes if isinstance(node, ast.Name)} - {*made, *imported, *dir(builtins)})
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        name = ast.unparse(call.func)
        if re.fullmatch(r"[\w.]+", name) and name.partition(".")[0] in imported:
            try:
                keywords = {each.arg: None for each in call.keywords if each.arg}
                inspect.signature(eval(name, imported)).bind(*call.args, **keywords)
            except (AttributeError, TypeError):
                faults.append(name)
    return faults


def test_the_check_of_slow_python_sees_what_is_wrong():
    source = "import selfright\nselfright.learn(logs, methods='rnn')\nselfright.teach()\nselfright.load('a')"
    assert faults_in(source) == ["logs", "selfright.learn", "selfright.teach"]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_command_is_taken_for_another_kind_of_line(page):
    others = [example.text for example in examples(page) if example.kind == "other"]
    assert not [line for line in others if re.search(r"(?<![=\w-])selfright (?!guard)[a-z]+ ", f"{line} ")]


def test_an_address_with_no_stand_in_is_never_run():
    with pytest.raises(AssertionError, match="no stand-in"):
        shell.run(shlex.split("check --ignore tcp://127.0.0.1:0 missing.csv"))
