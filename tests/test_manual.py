"""Every example in the manual runs, and prints what the manual says that it does."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from riskwise.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
IMPORTED = re.compile(r"^(?:from|import) (\w+)", re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
CASES = [page for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8"))]


def commands(block):
    """Each command, with the lines of output that follow it."""
    for part in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        command, *quoted = part.splitlines()
        yield shlex.split(command, comments=True), quoted


def missing(quoted, output):
    """The quoted passages that the output lacks, however either is wrapped. `...` is any text."""

    def bare(text):
        return re.sub(r"[\s─]", "", text)

    passages = (passage for line in quoted for passage in line.split("..."))
    return [passage for passage in passages if bare(passage) not in bare(output)]


def check_console(block, capsys):
    for (program, *arguments), quoted in commands(block):
        if program == "riskwise":
            capsys.readouterr()
            status = main(arguments)
            output = "".join(capsys.readouterr())
            refusal = any(line.startswith("riskwise: ") for line in quoted)
            assert bool(status) == refusal, f"{shlex.join(arguments)}\n{output}"
            assert missing(quoted, output) == [], f"{shlex.join(arguments)}\n{output}"


@pytest.mark.parametrize("page", CASES, ids=lambda page: page.name)
def test_a_page_runs_as_written(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")  # so that no cell of a table is wrapped
    names, skipped = {"__name__": "manual"}, None
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "console":
            check_console(block, capsys)
            continue
        try:
            for package in IMPORTED.findall(block):
                pytest.importorskip(package)
        except pytest.skip.Exception as absent:
            skipped = absent  # the rest of the page is still checked
        else:
            exec(compile(block, page.name, "exec"), names)
    if skipped:
        raise skipped


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the heading that each link within the project points to."""
    for path, anchor in LINK.findall(page.read_text(encoding="utf-8")):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_somewhere():
    broken = [
        (page.name, target.name, anchor)
        for page in {*PAGES, *ROOT.glob("*.md"), ROOT / "examples" / "README.md"}
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert [page.name for page in PAGES[1:] if page.resolve() not in linked] == []


def test_a_wrong_quotation_is_caught():
    output = "The AUC is 0.71 (0.65 to\n0.76).\nMore."
    assert missing(["The AUC is 0.71 (0.65 to 0.76).", "...", "The ... More."], output) == []
    assert missing(["The AUC is 0.72"], output) == ["The AUC is 0.72"]


def test_the_reference_is_what_the_source_gives():
    script = runpy.run_path(str(ROOT / "docs" / "write_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"](), (
        "Run: python docs/write_reference.py"
    )
