import importlib
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer
from helpers import call_cli, documented_commands

import kneesearch
from kneesearch import load_spec
from kneesearch.cli import app
from kneesearch.spec.data import Data
from kneesearch.spec.families import FAMILIES
from kneesearch.spec.schema import Ablation, Report, Resources, Tracking, Tune
from kneesearch.spec.settings import Augment, Preprocess, Train

MANUAL = "\n".join(path.read_text() for path in sorted((Path(__file__).parents[1] / "docs").glob("*.md")))


@pytest.mark.parametrize("text", re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL), ids=lambda text: text[-30:])
def test_the_manuals_specs_are_valid(tmp_path, text):
    (tmp_path / "spec.yaml").write_text(text)
    assert load_spec(tmp_path / "spec.yaml").data.path == "./knees"


@pytest.mark.parametrize(
    "line", [line for line in documented_commands() if "[" not in line.partition('"')[0] and "|" not in line]
)
def test_the_manuals_commands_exist_with_their_options(line):
    """Other tests run them: those of using.md as they stand, and those of clusters.md with their own addresses."""
    command, arguments = typer.main.get_command(app), shlex.split(line)[1:]
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    assert command.make_context(command.name, arguments).params


@pytest.mark.parametrize("script", sorted(set(re.findall(r"python benchmarks/(\w+)\.py", MANUAL))))
def test_the_manuals_benchmarks_can_be_loaded(script):
    assert importlib.import_module(script).__doc__


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert call_cli("--version").stdout == f"kneesearch {project['version']}\n"


def test_every_public_name_is_documented():
    packages = [kneesearch, kneesearch.data, kneesearch.models, kneesearch.stats, kneesearch.tune]
    names = {name for package in packages for name in package.__all__ if getattr(package, name)}
    assert {name for name in names if not re.search(rf"[`.]{name}\b", MANUAL)} == set()


def test_every_key_is_in_the_manual():
    sections = [Ablation, Augment, Data, Preprocess, Report, Resources, Tracking, Train, Tune, *FAMILIES.values()]
    keys = {key for section in sections for key in section.model_fields}
    assert {key for key in keys if not re.search(rf"[`.]{key}`|{key}:", MANUAL)} == set()
