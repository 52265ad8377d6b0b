"""A PDF's title and text. Runs only in the sandbox: pdfium is not thread-safe, and may crash."""

import contextlib
import re

import pypdfium2

from crawler.extract.steps import Subject

MAX_PAGES = 2_000
MAX_CHARS = 5_000_000
MAX_TITLE_CHARS = 1_000

# pdfium writes U+FFFE or U+0002 for a hyphen that only broke a word at the end of a line.
_NOT_TEXT = re.compile("[\ufffe\x02](?:\r?\n)?|[\x00-\x08\x0b-\x1f\uffff]")


def read_pdf(subject: Subject) -> tuple[str | None, str, str]:
    """Its title, its text, and why a part of that is missing if one is."""
    with contextlib.closing(pypdfium2.PdfDocument(subject.data)) as document:
        pages, size = [], 0
        for number in range(min(len(document), MAX_PAGES)):
            # A damaged page spares the others.
            with contextlib.suppress(pypdfium2.PdfiumError), contextlib.closing(document[number]) as page:
                pages.append(_NOT_TEXT.sub("", page.get_textpage().get_text_range()).strip())
                size += len(pages[-1])
            if size > MAX_CHARS:
                break
        if not pages:
            raise ValueError("none of its pages can be read")
        text, cut = "\n\n".join(filter(None, pages)), ""
        if len(text) > MAX_CHARS:
            cut = f"its text is longer than {MAX_CHARS:,} characters"
        elif len(pages) < len(document):
            cut = f"only {len(pages):,} of its {len(document):,} pages were read"
        return _title(document), text[:MAX_CHARS], cut


def _title(document: pypdfium2.PdfDocument) -> str | None:
    try:
        words = document.get_metadata_value("Title").split()
    except UnicodeError:
        return None
    return _NOT_TEXT.sub("", " ".join(words))[:MAX_TITLE_CHARS] or None
