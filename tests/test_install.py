"""What is built holds all that a user needs: a wheel made from the sdist runs the demos in a new environment."""

import ast
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import venv
import zipfile
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NEEDED_BUT_NOT_IMPORTED = {"ml-dtypes", "plotly"}  # pyproject.toml says why
NO_NETWORK = """
import os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("asked for the network:", event, arguments, file=sys.stderr, flush=True)
        os._exit(99)

sys.addaudithook(refuse)
"""


def build(target, source, folder):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder], cwd=source, check=True)
    (built,) = folder.iterdir()
    return built


@pytest.fixture(scope="module")
def unpacked_sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with tarfile.open(build("sdist", ROOT, tmp_path_factory.mktemp("sdist"))) as archive:
        archive.extractall(folder, filter="data")
    return next(folder.iterdir())


@pytest.fixture(scope="module")
def wheel(unpacked_sdist, tmp_path_factory):
    return build("wheel", unpacked_sdist, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """Runs a program of a new environment, which has the wheel and links to the libraries that it asks for."""
    home = tmp_path_factory.mktemp("environment")
    venv.create(home, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    pip = [sys.executable, "-m", "pip", "--python", home, "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--no-index", "--no-deps", "--no-compile", wheel], env=environment, check=True)
    for library in libraries(PROJECT["dependencies"]).values():
        for name in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            (site / name).symlink_to(library.locate_file(name))
    (site / "no_network.py").write_text(NO_NETWORK)
    (site / "no_network.pth").write_text("import no_network\n")

    def run(program, *arguments):
        command = [home / "bin" / program, *arguments]
        return subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)

    return run


def libraries(requirements, extras=()):
    """The installed libraries that pip would bring for these requirements, by name."""
    found = {}
    for wanted in map(Requirement, requirements or ()):
        if not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            library = distribution(wanted.name)
            assert library.version in wanted.specifier, wanted
            found |= {canonicalize_name(wanted.name): library} | libraries(library.requires, wanted.extras)
    return found


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in files}


def test_the_wheel_has_the_whole_package_and_its_licence_and_no_more(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    about = {name.partition(".dist-info/")[2] for name in names if ".dist-info/" in name}
    assert about == {"METADATA", "RECORD", "WHEEL", "entry_points.txt", "licenses/LICENSE"}
    package = {name for name in names if ".dist-info/" not in name}
    assert package == {f"selfright/{name}" for name in files_in(ROOT / "src/selfright")}
    assert "selfright/py.typed" in package


def test_the_sdist_has_what_make_needs_and_no_logs_that_lay_in_the_checkout(unpacked_sdist, tmp_path):
    (unpacked_sdist / "flight.BIN").write_bytes(b"private")
    with tarfile.open(build("sdist", unpacked_sdist, tmp_path)) as archive:
        tops = {Path(name).parts[1] for name in archive.getnames()}
    assert tops >= {"Makefile", "constraints.txt", "LICENSE", "README.md", "benchmarks", "docs", "src", "tests"}
    assert "flight.BIN" not in tops


def test_the_libraries_that_are_imported_are_those_that_are_declared():
    modules = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    foreign = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"selfright"}
    owners = packages_distributions()
    imported = {canonicalize_name(owners[module][0]) for module in foreign}
    requirements = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["cluster"]
    assert imported | NEEDED_BUT_NOT_IMPORTED == {canonicalize_name(Requirement(each).name) for each in requirements}


def test_the_new_environment_has_neither_the_checkout_nor_our_tools_nor_a_network(installed):
    assert Path(installed("python", "-c", "import selfright; print(selfright.__file__)").stdout).parts[-3:-1] == (
        "site-packages",
        "selfright",
    )
    assert "No module named 'pytest'" in installed("python", "-c", "import pytest").stderr
    assert installed("python", "-c", "import socket; socket.getaddrinfo('127.0.0.1', 0)").returncode == 99


@pytest.mark.parametrize(
    ("machine", "culprit"), [("copter", "gps"), ("rover", "gps"), ("plant", "L2"), ("network", "probe")]
)
def test_each_demo_runs_from_the_wheel(installed, machine, culprit):
    ran = installed("selfright", "demo", machine)
    assert ran.returncode == 0, ran.stderr
    assert any(line.split()[:1] == ["Alarm"] and culprit in line for line in ran.stdout.splitlines())
    page = Path(ran.stdout.partition("in a browser: ")[2].strip()).read_text()
    assert "plotly.js" in page
    if culprit == "gps":
        assert "GPS" in page.partition("<h1>")[2].partition("</h1>")[0]
        misses_m = dict(re.findall(r"True track, (\w+) \((\d+) m from the goal", page))
        assert int(misses_m["guarded"]) < 10 < int(misses_m["unguarded"])
