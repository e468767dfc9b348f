"""The manual's links lead somewhere, and its measurements can be written again."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
SOURCES = ("device", "model_build", "image_builder", "benchmarks", "systemd", "tests")


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def resolves(folder, link):
    name, _, anchor = link.partition("#")
    if not (folder / name).exists() or not anchor:
        return (folder / name).exists()
    headings = re.findall(r"^#+ (.*)", prose(folder / name), re.M)
    return anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_and_pictures_resolve(page):
    links = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page))
    assert [link for link in links if not resolves(page.parent, re.sub("^#", f"{page.name}#", link))] == []


def test_the_code_names_only_pages_that_exist():
    files = [path for folder in SOURCES for path in (ROOT / folder).rglob("*") if path.is_file()]
    files = [path for path in files if path.suffix not in {".pyc", ".zip", ".npz", ".gz"}]
    files += [ROOT / name for name in ("Makefile", "NOTICE", "pyproject.toml")]
    links = {link.decode() for path in files for link in re.findall(rb"docs/[\w-]+\.md(?:#[\w-]+)?", path.read_bytes())}
    assert links
    assert [link for link in links if not resolves(ROOT, link)] == []


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_each_measurement_names_a_benchmark():
    named = re.findall(r"^<!-- python (\S+)", prose(ROOT / "docs" / "measurements.md"), re.M)
    assert named
    assert [name for name in named if not (ROOT / name).is_file()] == []


TABLE = "| A |\n| --- |\n| \\1 µL |"
BLOCKS = "Before\n<!-- python benchmarks/one.py 1 -->\n\n{}\n\n<!-- end -->\n"
BLOCKS += "<!-- python benchmarks/two.py -->\n\nOld\n\n<!-- end -->\nAfter\n"


@pytest.fixture
def page(tmp_path):
    for folder in ("docs", "benchmarks"):
        (tmp_path / folder).mkdir()
    (page := tmp_path / "docs" / "page.md").write_text(BLOCKS.format("Old"), encoding="utf-8")
    return page


def measure(page, *arguments):
    command = [sys.executable, ROOT / "docs" / "measurements.py", "--page", page, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_benchmark_that_misses_its_target_is_written_and_fails(page):
    script = f"import sys; print({TABLE!r}); sys.exit(int(sys.argv[1]))"
    (page.parents[1] / "benchmarks" / "one.py").write_text(script, encoding="utf-8")
    assert measure(page, "one").returncode == 1
    assert page.read_text(encoding="utf-8") == BLOCKS.format(TABLE)


def test_a_block_is_filled_from_saved_output(page):
    (saved := page.with_name("saved")).write_text(f"\n{TABLE}\n\n", encoding="utf-8")
    assert measure(page, "one", "--from", saved).returncode == 0
    assert page.read_text(encoding="utf-8") == BLOCKS.format(TABLE)


@pytest.mark.parametrize(("name", "cause"), [("one", "has no table"), ("three", "Choose from one, two")])
def test_a_crash_or_a_wrong_name_changes_nothing(page, name, cause):
    done = measure(page, name)
    assert done.returncode
    assert cause in done.stderr
    assert page.read_text(encoding="utf-8") == BLOCKS.format("Old")
