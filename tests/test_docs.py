import doctest
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from generate_api_reference import OUTPUT_PATH, generate_reference

import homotopy_ml as hml
from homotopy_ml.cli import main

ROOT = Path(__file__).parent.parent
# The examples of the API reference run as the doctests of the source.
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {ROOT / "docs/api.md"})]


def find_code_blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)]


@pytest.mark.parametrize("block", find_code_blocks("toml"))
def test_model_examples_have_their_stated_degree(block, tmp_path):
    (tmp_path / "model.toml").write_text(block, "utf-8")
    assert hml.ml_degree(hml.load_model(tmp_path / "model.toml"), seed=1).degree == int(block.split()[2])


@pytest.mark.parametrize("block", find_code_blocks("console"))
def test_commands_print_what_is_shown(block, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, expected = block.split("\n", 1)
    result = CliRunner().invoke(main, shlex.split(command)[2:])
    assert result.exit_code == 0
    assert doctest.OutputChecker().check_output(expected, result.stdout, doctest.ELLIPSIS), result.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if "```pycon" in page.read_text("utf-8")], ids=str)
def test_python_examples(page):
    assert doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed == 0


def test_the_api_reference_matches_the_docstrings():
    assert OUTPUT_PATH.read_text("utf-8") == generate_reference(), "run scripts/generate_api_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_existing_headings(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
