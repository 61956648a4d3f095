import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("configs/*/*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_to_a_page_and_heading_that_exist(page):
    broken = []
    for name, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        if not target.exists() or (heading and heading not in anchors(target)):
            broken.append(f"{name}#{heading}")
    assert broken == []


def test_the_generated_pages_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "tools/maintenance/write_reference.py"))["updated_pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert not stale, "Run: python tools/maintenance/write_reference.py"


@pytest.mark.parametrize("paper", sorted(ROOT.glob("configs/*/paper.yml")), ids=lambda path: path.parent.name)
def test_each_papers_page_cites_it_with_authors_and_doi(paper):
    text = paper.with_name("README.md").read_text("utf-8")
    assert re.search(r"\w+ and \w+ \(20\d\d\)\..*https://doi\.org/10\.", text, re.DOTALL)
