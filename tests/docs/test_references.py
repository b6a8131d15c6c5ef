"""Whatever the manual points at exists: pages, headings, files, commands, options and benchmarks."""

import re
from importlib.util import find_spec
from urllib.parse import unquote, urlsplit

import pytest
import typer

from benchmarks.__main__ import names as benchmark_names
from selfright.cli.commands import app
from tests.docs.pages import PAGES, ROOT, examples, links, name_of, sections, spans

PROGRAM = typer.main.get_command(app)
OPTION = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")
each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def options(command):
    """Its own and those of the commands under it, each with all its spellings."""
    own = [parameter.opts for parameter in command.params if parameter.param_type_name == "option"]
    return own + [each for under in getattr(command, "commands", {}).values() for each in options(under)]


def lines_of_code(page):
    return [*spans(page), *(example.text for example in examples(page) if example.kind != "python")]


@each_page
def test_links_and_anchors_resolve(page):
    broken = []
    for link in links(page):
        parts = urlsplit(link)
        if not parts.scheme:
            target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
            if not target.exists() or (parts.fragment and unquote(parts.fragment) not in sections(target)):
                broken.append(link)
    assert not broken


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    listed = {ROOT / link for link in re.findall(r"\((docs/[^)#]+)", sections(PAGES[0])["documentation"])}
    assert listed == set(PAGES[1:])
    linked = {(page.parent / link).resolve() for page in PAGES for link in links(page)}
    assert set((ROOT / "docs").glob("*.png")) <= linked


@pytest.mark.parametrize("verb", PROGRAM.commands)
def test_the_page_of_commands_has_every_option_and_no_other(verb):
    written = sections(ROOT / "docs/reference/commands.md")[verb]
    spellings = options(PROGRAM.commands[verb])
    assert not [each for each in spellings if not set(each) & set(OPTION.findall(written))]
    in_tables = [cell for cell in re.findall(r"(?m)^\| (`-.*?) \|", written) for cell in OPTION.findall(cell)]
    assert set(in_tables) <= {spelling for each in spellings for spelling in each}


@each_page
def test_commands_in_running_text_and_general_forms_have_real_verbs_and_options(page):
    forms = [example.text for example in examples(page) if example.kind == "form"]
    for text in [*spans(page), *forms]:
        words = text.removeprefix("selfright ").partition(" | ")[0].split()
        if text.startswith("selfright ") and re.fullmatch(r"[a-z]+", words[0]) and "(" not in text:
            assert words[0] in PROGRAM.commands, text
        if words and words[0] in PROGRAM.commands:
            known = {spelling for each in options(PROGRAM.commands[words[0]]) for spelling in each} | {"--help"}
            assert set(OPTION.findall(" ".join(words))) <= known, text


@each_page
def test_benchmarks_exist_and_have_the_options_given(page):
    """They take minutes, so none is run here."""
    for line in lines_of_code(page):
        if found := re.search(r"python -m (benchmarks[\w.]*)(.*)", line):
            module, arguments = found.groups()
            spec = find_spec(module)
            assert spec, line
            program = find_spec(f"{module}.__main__") if spec.submodule_search_locations else spec
            source = (ROOT / program.origin).read_text()
            assert all(f'"{option}"' in source for option in OPTION.findall(arguments)), line
            if module == "benchmarks" and arguments:
                assert arguments.split()[0] in [*benchmark_names(), "NAME"], line


@each_page
def test_source_files_and_make_targets_exist(page):
    sources = [str(path) for folder in ("src", "benchmarks", "tests") for path in (ROOT / folder).rglob("*.py")]
    named = [span for span in spans(page) if re.fullmatch(r"[\w/]+\.py", span)]
    assert not [name for name in named if not any(source.endswith(f"/{name}") for source in sources)]
    targets = re.findall(r"(?m)^(\w+):", (ROOT / "Makefile").read_text())
    assert {found[1] for line in lines_of_code(page) if (found := re.match(r"make (\w+)", line))} <= set(targets)
