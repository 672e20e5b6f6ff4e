"""The manual's examples run, its commands exist, and its links lead somewhere.

A page's `console` and `python` blocks run in order, in a project that holds data/mine, pinned as
`mine`, and scores.txt. A command must exit 0, unless it ends in `# exits N`. Commands in `sh`
blocks are only parsed, and `py` blocks only compiled.
"""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt
from support.corpora import labelled, write
from write_command_reference import reference

import manilock
from manilock.cli.group import manilock as group

REPOSITORY = Path(__file__).parents[2]
MANUAL = sorted(REPOSITORY.glob("docs/*.md"))
every_page = pytest.mark.parametrize(
    "page", [*sorted(REPOSITORY.glob("*.md")), *MANUAL], ids=lambda page: page.name
)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(page, *languages):
    return [token for token in tokens(page) if token.type == "fence" and token.info in languages]


def lines(block):
    return block.content.replace("\\\n", "").splitlines()


def links(page):
    children = (child for token in tokens(page) for child in token.children or ())
    return [target for c in children if (target := c.attrGet("href") or c.attrGet("src"))]


def anchors(page):
    found = tokens(page)
    titles = (found[n + 1].content for n, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize(
    "page", [page for page in MANUAL if blocks(page, "console", "python")], ids=lambda p: p.name
)
def test_the_examples_run(page, project):
    scores = "".join(f"c{n} {n - 9 * bool(n % 3)}\n" for n in range(6))
    write(project, {"scores.txt": scores})
    manilock.pin("mine", write("data/mine", labelled()), protocol="data/mine/protocol.txt")
    names = {"__name__": "__main__"}
    for block in blocks(page, "console", "python"):
        if block.info == "python":
            exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), names)
            continue
        for line in (line[2:] for line in lines(block) if line.startswith("$ ")):
            done = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=200)
            status = int(stated[1]) if (stated := re.search(r"# exits (\d)", line)) else 0
            assert done.returncode == status, f"{line}\n{done.stdout}{done.stderr}"


@every_page
def test_the_other_examples_parse(page):
    for block in blocks(page, "py"):
        compile(block.content, page, "exec")
    for block in blocks(page, "toml"):
        tomllib.loads(block.content)
    for line in (line for block in blocks(page, "sh") for line in lines(block)):
        if command := re.match(r"(?:srun )?manilock (\w+)([^>]*)", line):
            words = shlex.split(command[2].replace('"$seed"', "1"), comments=True)
            group.commands[command[1]].make_context(command[1], words, click.Context(group))


@every_page
def test_the_options_that_a_page_names_exist(page):
    options = {flag for c in group.commands.values() for p in c.params for flag in p.opts}
    # Those of click, sha256sum and Speech DF Arena.
    options |= {"--help", "--binary", "--tag", "--fix_length"}
    assert set(re.findall(r"`(--[\w-]+)", page.read_text("utf-8"))) <= options


@every_page
def test_the_links_lead_somewhere(page):
    for link in (link for link in links(page) if "://" not in link):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in MANUAL} <= set(links(REPOSITORY / "README.md"))


def test_the_python_page_names_all_that_is_public():
    page = (REPOSITORY / "docs/python.md").read_text("utf-8")
    assert [name for name in manilock.__all__ if not re.search(rf"`{name}\b", page)] == []


def test_the_command_reference_is_current():
    assert (REPOSITORY / "docs/commands.md").read_text("utf-8") == reference(), "run: make docs"
