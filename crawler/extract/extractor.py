"""The item fields that are made only on request, and the text of PDFs. A live crawl and an export share this code."""

import logging
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from crawler.console import printable
from crawler.content.page import Reading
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


class Extractor:
    """Its methods block, and may be called from several threads. A part that fails is None: see `Reading.problems`."""

    def __init__(self, include: Sequence[str], rules_path: str = "") -> None:
        self.include = tuple(name for name in _ORDER if name in include)
        for name in self.include:
            if name in _LIBRARIES and find_spec(_LIBRARIES[name]) is None:
                library = _LIBRARIES[name].replace("_", "-")
                raise InputError(f"include={name} needs {library}, from the content extra: pip install {library}")
        self.rules = read_rules(rules_path) if rules_path else None
        self._sandbox = Sandbox()
        self._warnings = 0

    def derive(self, reading: Reading | None) -> dict[str, Any]:
        """Every field that was asked for, whatever the reply was. A PDF's reading gets its `text` and `title`."""
        self.read_pdf(reading)
        return self.included(reading) | ({"fields": self.fields(reading)} if self.rules else {})

    def read_pdf(self, reading: Reading | None) -> None:
        if reading and reading.kind == "pdf" and reading.text is None and "pdf" not in reading.problems:
            steps = {"pdf": Step("pdf:read_pdf", PDF_SECONDS)}
            reading.title, reading.text = self._run(reading, Subject(data=reading.body), steps)["pdf"] or (None, None)

    def fields(self, reading: Reading | None) -> dict[str, Any]:
        """The values of the rules file's fields, of every domain."""
        names = self.rules.names if self.rules else ()
        found: dict[str, Any] = {}
        if self.rules and reading and reading.text is not None:
            subject = Subject(data=reading.document.html if reading.document else b"", text=reading.text)
            seconds = RULE_SECONDS + (len(subject.data) or len(subject.text)) / 1e6
            rules = self.rules.for_url(reading.url)
            steps = {f"field {name}": Step("matching:read_field", seconds, (rules[name],)) for name in rules}
            found = self._run(reading, subject, steps)
        return {name: found.get(f"field {name}") for name in names}

    def included(self, reading: Reading | None) -> dict[str, Any]:
        """The fields that `include` names."""
        added: dict[str, Any] = {name: [] if name == "links" else None for name in self.include}
        if reading is None or (document := reading.document) is None:
            if reading and "markdown" in added and not reading.noindex:
                added["markdown"] = reading.text
            return added
        if "links" in added:
            hrefs = (*document.hrefs, *document.nofollow_hrefs)
            urls = (resolve(document.base, href, keep_routes=reading.rendered) for href in hrefs)
            added["links"] = list(dict.fromkeys(filter(None, urls)))
        names = [name for name in added if name != "links" and not (name == "markdown" and reading.noindex)]
        steps = {name: Step(f"{name}:read_{name}", PAGE_SECONDS + len(document.html) / 1e6) for name in names}
        added |= self._run(reading, Subject(document.base, document.html), steps)
        if added.get("seo"):
            added["seo"] |= {"noindex": reading.noindex, "nofollow": reading.nofollow}
        return added

    def _run(self, reading: Reading, subject: Subject, steps: dict[str, Step]) -> dict[str, Any]:
        values = {}
        results = self._sandbox.run(subject, list(steps.values())) if steps else []
        for name, (value, problem) in zip(steps, results, strict=True):
            values[name] = value
            if problem:
                reading.problems[name] = problem
                self._warn(f"Extraction failed on {reading.url} ({name}): {problem}")
        return values

    def _warn(self, message: str) -> None:
        self._warnings += 1
        last = " (further ones are logged at INFO)" * (self._warnings == _MAX_WARNINGS)
        logger.log(
            logging.WARNING if self._warnings <= _MAX_WARNINGS else logging.INFO, "%s", printable(message + last)
        )

    def close(self) -> None:
        self._sandbox.close()
