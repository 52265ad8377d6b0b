"""A page's main content as Markdown. Runs in the sandbox."""

import re

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from crawler.content.elements import BLOCK_MARK, LINE_MARK, ROW_END, ROW_START
from crawler.content.main_content import main_content
from crawler.content.steps import Subject
from crawler.content.urls import resolve

_MARKS = re.compile(f"[{BLOCK_MARK}{LINE_MARK}{ROW_START}{ROW_END}]")
_LITERAL_BRACKET = "\ufdd0"  # a noncharacter
_CODE_OR_PROSE = re.compile(
    r"(?P<pre><pre\b.*?</pre>)|<(code|kbd|samp)\b.*?</\2>|<[^>\n]*+>|(?P<bracket>&lt;(?=[A-Za-z/!?]))|\n", re.DOTALL
)
_LAYOUT_SIGNS = "h1,h2,pre,table"
_PERMALINK_SIGNS = ("¶", "#", "§", "🔗", "")
_OPTIONS = ConversionOptions(
    extract_metadata=False,
    compact_tables=True,
    autolinks=False,
    bullets="-",
    escape_asterisks=True,
    # What is hidden or a menu is gone already.
    hidden_content="all",
    preprocessing=PreprocessingOptions(enabled=False),
)


def read_markdown(subject: Subject) -> str:
    root = main_content(subject.data)
    if root is None:
        return ""
    _undo_layout_tables(root)
    for link in root.css("a"):
        _mend_link(link, subject.base)
    for image in root.css("img"):
        _mend_image(image, subject.base)
    html = _CODE_OR_PROSE.sub(_tidy, _MARKS.sub("", root.inner_html or ""))
    return (convert(html, _OPTIONS).content or "").replace(_LITERAL_BRACKET, "\\<").strip()


def _tidy(match: re.Match[str]) -> str:
    """One line for each paragraph, and text that looks like a tag stays text."""
    if match["pre"]:
        return match[0]
    return _LITERAL_BRACKET if match["bracket"] else match[0].replace("\n", " ")


def _undo_layout_tables(root: LexborNode) -> None:
    """A Markdown cell is one line, so a table that holds headings, code or tables becomes plain blocks."""
    layouts = [table for table in root.css("table") if _is_layout(table)]
    for table in layouts:
        groups = list(table.iter())
        rows = [row for group in groups if group.tag != "caption" for row in group.iter()]
        for node in (*(cell for row in rows for cell in row.iter()), *rows, *groups, table):
            block = node.parser.create_node("div")
            block.inner_html = " "
            node.insert_before(block)
            node.unwrap(delete_empty=True)


def _is_layout(table: LexborNode) -> bool:
    # A selector also matches the element that it starts from.
    return table.attrs.get("role") == "presentation" or len(table.css(_LAYOUT_SIGNS)) > 1


def _mend_link(link: LexborNode, base: str) -> None:
    href = (link.attributes.get("href") or "").strip()
    if href.startswith("#") and link.text().strip(" \n\u200b") in _PERMALINK_SIGNS and link.css_first("img") is None:
        link.decompose(recursive=False)
        return
    if "title" in link.attrs:
        del link.attrs["title"]
    if href.lower().startswith(("mailto:", "tel:", "ftp:")):
        return
    if href and (url := resolve(base, href)):
        fragment = href.partition("#")[2]
        link.attrs["href"] = f"{url}#{fragment}" if fragment else url
    elif "href" in link.attrs:
        del link.attrs["href"]


def _mend_image(image: LexborNode, base: str) -> None:
    attributes = image.attributes
    sources = filter(None, (attributes.get("data-src"), attributes.get("src")))
    if url := next(filter(None, (resolve(base, source) for source in sources)), None):
        image.attrs["src"] = url
    else:
        image.decompose(recursive=False)
