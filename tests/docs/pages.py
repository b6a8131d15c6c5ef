"""The README and the pages under docs/, read as Markdown: their examples, links and headings."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The word where a shell or a service would run it.
COMMAND = re.compile(r"(?:^|[;&|] *|\bdo )selfright ")
SERVICE = re.compile(r"^ExecStart=\S*/(?=selfright )")
# Square brackets, an ellipsis, A|B or a placeholder mark a command's general form.
FORM = re.compile(r"\[|\.\.\.|\w\|\w| (MODEL|DIR|FILE|SOURCE|PARAMS)\b")


class Example(NamedTuple):
    kind: str  # "python", "command", "form", or "other" for any other line of a block
    text: str


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page, *types):
    return [child for token in tokens(page) for child in token.children or () if child.type in types]


def examples(page):
    """In the order of the page: each block of Python, and each line of any other block."""
    for block in tokens(page):
        if block.type not in ("fence", "code_block"):
            continue
        if block.info == "python":
            yield Example("python", block.content)
            continue
        lines = block.content.replace("\\\n", " ").splitlines()
        if block.info == "console":  # the rest is output
            lines = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        for line in lines:
            line = SERVICE.sub("", line.strip())
            command = line.partition(" #")[0].partition(" | ")[0]
            yield Example("other" if not COMMAND.search(line) else "form" if FORM.search(command) else "command", line)


def spans(page):
    """The code in running text."""
    return [span.content for span in inline(page, "code_inline")]


def links(page):
    return [each.attrs.get("href") or each.attrs["src"] for each in inline(page, "link_open", "image")]


def sections(page):
    """The text under each heading, down to the next of its rank, by the anchor that GitHub gives it."""
    lines, parsed = page.read_text(encoding="utf-8").splitlines(), tokens(page)
    headings = [(token, parsed[at + 1]) for at, token in enumerate(parsed) if token.type == "heading_open"]
    found = {}
    for number, (heading, title) in enumerate(headings):
        anchor = first = re.sub(r"[^\w -]", "", "".join(each.content for each in title.children).lower())
        for repeat in range(1, len(headings) + 1):
            if anchor.replace(" ", "-") not in found:
                break
            anchor = f"{first}-{repeat}"
        end = next((later.map[0] for later, _ in headings[number + 1 :] if later.tag <= heading.tag), None)
        found[anchor.replace(" ", "-")] = "\n".join(lines[heading.map[0] : end])
    return found
