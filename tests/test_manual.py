"""The manual's shell examples run, and its links lead somewhere. Each binding runs its own page's examples."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from conftest import BINARY, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These build, install or need an installed package, which the package proofs cover.
TOOLS = re.compile(r"^(cargo|ci/|just|git|pip|npm|mvn|cmake|cc|c\+\+|spark-submit)|outfold-sklearn", re.MULTILINE)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def scripts(page):
    return [script for script in blocks(page, "sh") if "outfold " in script and not TOOLS.search(script)]


@pytest.fixture(scope="module")
def laboratory(tmp_path_factory, tecator):
    """The files that the examples name, and the folder of the README's first run."""
    folder = tmp_path_factory.mktemp("laboratory")
    (folder / "examples").symlink_to(ROOT / "examples")
    table = pl.read_csv(tecator).unique(maintain_order=True).with_row_index("id")
    channels = table.columns[1:101]
    for prefix, rows in (("", table), ("new_", table.head(5))):
        rows.select("id", *channels[:50]).write_csv(folder / f"{prefix}a.csv")
        rows.select("id", *channels[50:]).write_parquet(folder / f"{prefix}b.parquet")
    book = openpyxl.Workbook()
    for row in [("id", "fat", "water"), *table.select("id", "fat", "water").rows()]:
        book.active.append(row)
    book.save(folder / "lab.xlsx")
    shutil.copy(tecator, folder / "training.csv")
    table.head(5).select(channels).write_csv(folder / "new.csv")
    subprocess.run([BINARY, "run", "training.csv", "--target", "fat"], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if scripts(page)], ids=lambda page: page.name)
def test_the_shell_examples_run(page, laboratory, tmp_path):
    folder = shutil.copytree(laboratory, tmp_path / "copy", symlinks=True)
    (folder / "search.yaml").write_text([*blocks(page, "yaml"), *blocks(PAGES[0], "yaml")][0])
    path = os.pathsep.join([str(BINARY.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    for script in scripts(page):
        if re.search(r"^outfold run (?!.*--(out|shard) )", script, re.MULTILINE):
            shutil.rmtree(folder / "outfold-run", ignore_errors=True)
        command = ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        assert done.returncode == 0, script + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_its_file_and_heading(page):
    prose = re.sub(r"^```.*?^```|`[^`]*`", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], anchor


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
