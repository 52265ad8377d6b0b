"""The item fields that are made only on request, and the text of PDFs. A live crawl and an export share this code."""

import logging
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

from msgspec.structs import replace

from crawler.console import printable
from crawler.content.page import Page
from crawler.content.urls import resolve
from crawler.errors import InputError
from crawler.extract.rules import read_rules
from crawler.extract.sandbox import Sandbox
from crawler.extract.steps import Step, Subject

logger = logging.getLogger(__name__)

# CPU time. A page and a rule get a second more for each megabyte.
PDF_SECONDS, PAGE_SECONDS, RULE_SECONDS = 30.0, 10.0, 2.0

_ORDER = ("links", "markdown", "structured", "seo")
_LIBRARIES = {"markdown": "html_to_markdown", "structured": "extruct"}
_MAX_WARNINGS = 20


class Extracted(NamedTuple):
    """Values by their field's name. A part that failed is None, and `problems` says why."""

    values: dict[str, Any]
    problems: dict[str, str]  # by the part's name: "pdf", "markdown", "field price"...


class Extractor:
    """Makes a page's optional fields in the sandbox. Its methods block, and may be called from several threads."""

    def __init__(self, include: Sequence[str], rules_path: str = "") -> None:
        self.include = tuple(name for name in _ORDER if name in include)
        for name in self.include:
            if name in _LIBRARIES and find_spec(_LIBRARIES[name]) is None:
                library = _LIBRARIES[name].replace("_", "-")
                raise InputError(f"include={name} needs {library}, from the content extra: pip install {library}")
        self.rules = read_rules(rules_path) if rules_path else None
        self._sandbox = Sandbox()
        self._warnings = 0

    def derive(self, page: Page | None) -> dict[str, Any]:
        """Every field that was asked for, whatever the reply was. A PDF must have been through `read_pdf`."""
        values = self.included(page).values
        return values | {"fields": self.fields(page).values} if self.rules else values

    def read_pdf(self, page: Page) -> Page:
        """A PDF with its `text` and `title`, unless it cannot be read. Any other page as it is."""
        if page.format != "pdf":
            return page
        read = self._run(page, Subject(data=page.body), {"pdf": Step("pdf:read_pdf", PDF_SECONDS)})
        title, text, cut = read.values["pdf"] or (None, None, "")
        return replace(page, title=title, text=text, cut=cut)

    def fields(self, page: Page | None) -> Extracted:
        """The values of the rules file's fields, of every domain."""
        names = self.rules.names if self.rules else ()
        if not (self.rules and page and page.text is not None):
            return Extracted(dict.fromkeys(names), {})
        subject = Subject(data=page.document.html if page.document else b"", text=page.text)
        seconds = RULE_SECONDS + (len(subject.data) or len(subject.text)) / 1e6
        rules = self.rules.for_url(page.url)
        steps = {f"field {name}": Step("matching:read_field", seconds, (rules[name],)) for name in rules}
        found, problems = self._run(page, subject, steps)
        return Extracted({name: found.get(f"field {name}") for name in names}, problems)

    def included(self, page: Page | None) -> Extracted:
        """The fields that `include` names."""
        added: dict[str, Any] = {name: [] if name == "links" else None for name in self.include}
        if page is None or page.document is None:
            if page and "markdown" in added and not page.noindex:
                added["markdown"] = page.text
            return Extracted(added, {})
        document = page.document
        if "links" in added:
            hrefs = (*document.hrefs, *document.nofollow_hrefs)
            urls = (resolve(document.base, href, keep_routes=page.rendered) for href in hrefs)
            added["links"] = list(dict.fromkeys(filter(None, urls)))
        names = [name for name in added if name != "links" and not (name == "markdown" and page.noindex)]
        steps = {name: Step(f"{name}:read_{name}", PAGE_SECONDS + len(document.html) / 1e6) for name in names}
        values, problems = self._run(page, Subject(document.base, document.html), steps)
        added |= values
        if added.get("seo"):
            added["seo"] |= {"noindex": page.noindex, "nofollow": page.nofollow}
        return Extracted(added, problems)

    def _run(self, page: Page, subject: Subject, steps: dict[str, Step]) -> Extracted:
        extracted = Extracted({}, {})
        results = self._sandbox.run(subject, list(steps.values())) if steps else []
        for name, (value, problem) in zip(steps, results, strict=True):
            extracted.values[name] = value
            if problem:
                extracted.problems[name] = problem
                self._warn(f"Extraction failed on {page.url} ({name}): {problem}")
        return extracted

    def _warn(self, message: str) -> None:
        self._warnings += 1
        last = " (further ones are logged at INFO)" * (self._warnings == _MAX_WARNINGS)
        logger.log(
            logging.WARNING if self._warnings <= _MAX_WARNINGS else logging.INFO, "%s", printable(message + last)
        )

    def close(self) -> None:
        self._sandbox.close()
