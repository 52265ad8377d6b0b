"""One record's search for its missing fields: what was found, and which link is the most promising."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from crawler.content.urls import hash_key, host_of, is_media, normalise, target_of
from crawler.policy.order.topic import Topic, words_of

MAX_URL_CHARS = 2_000
_MIN_LEADS = 100
_MAX_LABEL_CHARS = 200
_MAX_CLUE_CHARS = 100
_MAX_CLUES = 10

_CONTACT = ("contact", "about", "imprint", "impressum", "kontakt", "contacto", "legal", "location", "find us")
_COMPANY = ("about", "company", "team", "history", "story", "leadership", "imprint", "impressum")
# Where sites keep the commonest fields. A rule's own `hints` add to these.
_USUAL_PLACES = {
    **dict.fromkeys(("email", "mail", "phone", "telephone", "tel", "fax", "address", "postcode", "zip"), _CONTACT),
    **dict.fromkeys(("founded", "founder", "ceo", "owner", "director", "employees", "vat"), _COMPANY),
    **dict.fromkeys(("price", "cost", "fee"), ("pricing", "plans", "rates", "fees", "buy")),
    "hours": ("opening", "visit", *_CONTACT),
}
_SEPARATORS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


@dataclass
class Search:
    """All of a search's state. It travels in each request, so any worker can take the next step.

    Stored requests name this class by its module, so it must stay here.
    """

    id: str
    record: dict[str, Any]
    start: str
    clues: list[str]  # the record's own values, such as a name
    sources: dict[str, str] = field(default_factory=dict)
    steps: int = 0  # requests made
    pages: int = 0  # those that count against the budget
    redirects: int = 0  # in a row
    depth: int = 0  # of the page being fetched
    error: str | None = None
    seen: list[int] = field(default_factory=list)
    leads: dict[str, tuple[str, int]] = field(default_factory=dict)  # by URL: the link's words, and its depth

    def covers(self, url: str) -> bool:
        home, host = host_of(self.start).removeprefix("www."), host_of(url)
        return host == home or host.endswith(f".{home}")

    def visit(self, url: str) -> None:
        self.steps += 1
        self.seen.append(_key(url))
        self.leads.pop(url, None)

    def has_seen(self, url: str) -> bool:
        return _key(url) in self.seen

    def add_leads(self, links: Iterable[tuple[str, str]]) -> None:
        for url, anchor in links:
            if self.covers(url) and len(url) <= MAX_URL_CHARS and not is_media(url):
                words, depth = self.leads.get(url, ("", self.depth + 1))
                words = words if anchor in words else f"{words} {anchor}"[:_MAX_LABEL_CHARS]
                self.leads[url] = words, min(depth, self.depth + 1)

    def take_lead(self, hints: Mapping[str, Sequence[str]], pages_left: int) -> str | None:
        """The best link for the fields that `hints` names. Leads that the budget will never reach are forgotten."""
        topics = [(weight, Topic(phrase)) for phrase, weight in _phrases(hints, self.clues).items()]
        topics, seen = [(weight, topic) for weight, topic in topics if topic], set(self.seen)
        folder = self.start.partition("?")[0].rpartition("/")[0] + "/"

        def promise(url: str) -> float:
            words, depth = self.leads[url]
            label = _SEPARATORS.sub(" ", f"{words} {unquote(target_of(url))}")
            matches = sorted((weight * topic.coverage(label) ** 2 for weight, topic in topics), reverse=True)
            return sum(matches[:2]) + 0.5 * url.startswith(folder) - 0.3 * depth - 0.1 * ("?" in url)

        ranked = sorted((url for url in self.leads if _key(url) not in seen), key=promise, reverse=True)
        self.leads = {url: self.leads[url] for url in ranked[: max(_MIN_LEADS, pages_left)]}
        if not ranked:
            return None
        self.depth = self.leads[ranked[0]][1]
        return ranked[0]


def clues_in(values: Iterable[str]) -> list[str]:
    return [value for value in values if 1 < len(value) <= _MAX_CLUE_CHARS and "://" not in value][:_MAX_CLUES]


def _phrases(hints: Mapping[str, Sequence[str]], clues: Sequence[str]) -> dict[str, float]:
    """What a promising link might say, with the weight of each."""
    weights: dict[str, float] = {}
    names = {name: _SEPARATORS.sub(" ", name) for name in hints}
    for word in words_of(" ".join(names.values())):
        for rank, place in enumerate(_USUAL_PLACES.get(word, ())):
            weights[place] = max(weights.get(place, 0.0), 1.0 if rank else 1.5)
    weights |= dict.fromkeys(names.values(), 2.0) | dict.fromkeys(clues, 2.5)
    return weights | {hint: 3.0 for own in hints.values() for hint in own}


def _key(url: str) -> int:
    return hash_key(normalise(url))
