"""The manual's examples print what it shows, its commands exist, and its links lead somewhere.

tools/write_examples.py says how the `console` blocks are run. Commands in `sh` blocks are only
parsed, and `python` blocks are only compiled unless an example runs them.
"""

import re
import shlex
import tomllib
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt
from write_command_reference import reference
from write_examples import ExampleError, matches, update_output, update_page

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
    parsed = tokens(page)
    titles = (parsed[n + 1].content for n, t in enumerate(parsed) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@every_page
def test_the_examples_print_what_the_page_shows(page):
    text = page.read_text("utf-8")
    assert text == update_page(text), "run: make docs"


def example(*lines):
    """Return a page with one block. Its first command keeps the demo from being made."""
    return "\n".join(["```console", "$ manilock demo --help", "...", *lines, "```", ""])


def test_stale_output_is_rewritten_without_a_temporary_path():
    command = "$ echo 2 clips in $(pwd -P)"
    assert update_page(example(command, "1 clip")) == example(command, "2 clips in /home/you")


@pytest.mark.parametrize("command", ["$ false", "$ true  # exits 1", "$ echo '$ a prompt'"])
def test_an_example_with_another_status_or_a_prompt_in_its_output_is_refused(command):
    with pytest.raises(ExampleError):
        update_page(example(command))


@pytest.mark.parametrize(
    ("documented", "printed", "expected"),
    [
        ("run-20270102-150121-fc89a37aa082", "run-20300101-000000-0123456789ab", True),
        ("digest 98dda1488e1e, 4.5 MB, in 0.5 s", "digest c2ed6ecec27d, 4.6 MB, in 12 s", True),
        ("on 2027-01-02T15:00:41Z", "on 2030-12-31T00:00:00Z", True),
        ("a|...|d", "a|b|c|d", True),
        ("a|...|d", "a|d", True),
        ("EER 5.00%", "EER 5.01%", False),
        ("(coherence 0.12), 2.01 s", "(coherence 0.12), 2.02 s", False),
        ("a", "a|b", False),
        ("...|b", "a|b|c", False),
        ("b|...", "a|b|c", False),
        ("...|b|c|...", "b|x|c", False),
    ],
)
def test_only_what_varies_or_is_elided_may_differ(documented, printed, expected):
    assert matches(documented.split("|"), printed.split("|")) == expected


@pytest.mark.parametrize(
    ("documented", "expected"),
    [
        ("Pinned 5 clips|...", "Pinned 6 clips|..."),
        ("...|labels real 1|a former wording|...", "...|labels real 2|splits test 6|..."),
        ("Pinned 5 clips|...|All done.", "Pinned 6 clips|...|Done."),
    ],
)
def test_an_update_keeps_the_elisions(documented, expected):
    printed = ["Pinned 6 clips", "source local", "labels real 2", "splits test 6", "Done."]
    assert update_output(documented.split("|"), printed) == expected.split("|")


@every_page
def test_the_other_examples_parse(page):
    for block in blocks(page, "python", "py"):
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


def test_the_python_page_names_every_function_and_error():
    page = (REPOSITORY / "docs/python.md").read_text("utf-8")
    names = [name for name in manilock.__all__ if name.islower() or name.endswith("Error")]
    assert [name for name in names if not re.search(rf"`{name}\b", page)] == []


def test_the_command_reference_is_current():
    assert (REPOSITORY / "docs/commands.md").read_text("utf-8") == reference(), "run: make docs"
