"""The manual's links lead somewhere, and the failures that it shows are those that the product prints."""

import re
import shlex
import shutil
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from conformance.toolchain.headers import find_cutlass
from tests.support import CHECKOUT, conformance, finish, replace_in, start

README, TUTORIAL = CHECKOUT / "README.md", CHECKOUT / "docs" / "tutorial.md"
DOCS = sorted((CHECKOUT / "docs").glob("*.md"))
PAGES = [*CHECKOUT.glob("*.md"), *DOCS, CHECKOUT / "reports" / "README.md"]


@cache
def _blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def _links(page):
    inline = (token for block in _blocks(page) for token in block.children or ())
    addresses = (token.attrs.get("href") or token.attrs.get("src") for token in inline)
    return [link for link in map(urlsplit, filter(None, addresses)) if not link.scheme]


def _anchors(page):
    """As GitHub makes them from the headings."""
    seen, blocks = Counter(), _blocks(page)
    for place, block in enumerate(blocks):
        if block.type == "heading_open":
            words = "".join(token.content for token in blocks[place + 1].children)
            anchor = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def _broken_links(page):
    for link in _links(page):
        target = (page.parent / unquote(link.path)).resolve() if link.path else page
        if not target.exists() or (link.fragment and unquote(link.fragment) not in _anchors(target)):
            yield link.geturl()


def test_every_link_and_anchor_resolves():
    assert [f"{page.name}: {link}" for page in PAGES for link in _broken_links(page)] == []


def test_a_missing_page_and_a_missing_anchor_are_found(tmp_path):
    (page := tmp_path / "a.md").write_text(
        "# `A` b's\n\n| x |\n|---|\n| [1](#a-bs) [2](a.md#c) ![3](b.png) |\n"
    )
    assert list(_broken_links(page)) == ["a.md#c", "b.png"]


def test_the_readme_lists_every_page():
    listed = README.read_text().partition("\n## Docs\n")[2]
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in listed] == []


def _transcripts(page):
    """Each block that starts with `$ `: the command's words, and the lines that it is said to print."""
    blocks = (block.content.splitlines() for block in _blocks(page) if block.type == "fence")
    return [(shlex.split(lines[0][2:]), lines[1:]) for lines in blocks if lines[0].startswith("$ ")]


def _assert_prints(lines, output):
    """They come in this order, and `...` stands for any text."""
    printed = iter(output.splitlines())
    for line in lines:
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert line == "..." or any(re.fullmatch(pattern, each) for each in printed), f"{line}\n{output}"


@pytest.mark.slow
@pytest.mark.skipif(str(find_cutlass(None).version) != "4.2.0", reason="the README's failure is of 4.2.0")
def test_the_readme_s_failure_is_what_its_command_prints(tmp_path):
    (((_, *arguments), lines),) = _transcripts(README)
    # A busy machine must not cut the shrinking short.
    finished = conformance(*arguments, "--run-on=cpu", "--shrink-time=120", cwd=tmp_path)
    _assert_prints(lines, finished.stdout)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "edit"),
    [(0, None), (1, ("  __syncthreads();\n", "")), (2, ("logit(column) - largest", "logit(column)"))],
    ids=["passes", "race", "overflow"],
)
def test_the_tutorial_shows_what_its_steps_print(step, edit, tmp_path):
    project = shutil.copytree(CHECKOUT / "examples" / "softmax", tmp_path / "softmax")
    if edit:
        replace_in(project / "softmax.cuh", *edit)
    command, lines = _transcripts(TUTORIAL)[step]
    _assert_prints(lines, finish(start(*command, cwd=project)).stdout)
