"""Sites with traps, and honest sites that look like traps."""

import calendar
import random
import re
from collections.abc import Callable
from datetime import date, timedelta
from hashlib import md5
from typing import NamedTuple
from urllib.parse import parse_qsl, quote

from tests.support.pages_of_prose import chinese, framed, html, prose
from tests.support.simulated_crawl import Reply, SimulatedCrawl

Served = tuple[str | Reply | None, object]  # the reply, and the name of the real page that it is, if any
Serve = Callable[[str, dict[str, str], random.Random], Served]


class Maze(NamedTuple):
    """A generated site, with how many real pages it has and how many fetches may be wasted on it."""

    real_pages: int
    allowed_waste: int
    serve: Serve

    def crawl(self, seed: int = 0, max_fetches: int = 3000, **options) -> tuple[SimulatedCrawl, int]:
        """The crawl, and how many real pages it found."""
        found, rng = set(), random.Random(seed)

        def site(target: str) -> Reply:
            path, _, query = target.partition("?")
            reply, real = self.serve(path, dict(parse_qsl(query, keep_blank_values=True)), rng)
            found.add(real)
            return Reply(reply) if isinstance(reply, str) else reply or Reply(status=404)

        return SimulatedCrawl(site, **options).run(max_fetches=max_fetches), len(found - {None})


def _digest(number: int) -> str:
    return md5(str(number).encode()).hexdigest()


def _token(rng: random.Random, length: int = 12) -> str:
    return "".join(rng.choices("abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ0123456789", k=length))


def _woven(link: Callable[[str, random.Random], str], extra: Callable[[random.Random], str] = lambda _: "") -> Maze:
    """Sixty pages that link to one another through `link`, which is given a page's name."""
    names = [f"story-{'-'.join(prose(n, 2).split())}-x{n}" for n in range(60)]

    def serve(path, query, rng):
        found = re.search(r"story-[a-z-]+-x(\d+)", f"{path} {query}")
        if not found and path != "/":
            return None, None
        n = int(found[1]) if found else 0
        links = [link(names[k % 60], rng) for k in (0, 1, n + 1, 2 * n + 5, 7 * n)]
        return framed("woven", prose(("woven", n)), extra(rng), links=links), n

    return Maze(60, 70, serve)


def _long_menu(path, query, rng):
    if not re.fullmatch(r"/(n\d+)?", path):
        return None, None
    n = int(path[2:] or 0)
    return html(prose(path[2:] or "0"), links=[f"/n{k}?x={_token(rng)}" for k in [*range(100), min(149, n + 1)]]), n


def _beside_articles(entry: str, trap: Callable[[str, dict[str, str], random.Random], str | Reply], waste=70) -> Maze:
    """A chain of 40 articles, which is still being crawled while the trap opens."""

    def serve(path, query, rng):
        if path == "/":
            return framed("site", prose("home"), links=[entry, "/read/0"]), path
        if re.fullmatch(r"/read/[123]?\d", path):
            return framed("site", prose(path), links=[f"/read/{min(39, int(path[6:]) + 1)}"]), path
        return trap(path, query, rng) if path.startswith(entry[:4]) else None, None

    return Maze(41, waste, serve)


def _day_calendar(path, query, rng):
    day = date(*map(int, path.split("/")[2:]))
    links = [f"/agenda/{day + timedelta(step):%Y/%m/%d}" for step in (-30, -1, 1, 30)]
    hours = [f"{hour}:00 free" for hour in range(8, 18)]
    grid = calendar.HTMLCalendar().formatmonth(day.year, day.month)
    clock = f"Made at 12:{rng.randrange(60):02}:{rng.randrange(60):02} in 0.{rng.randrange(9999)} s"
    clock += f", {rng.randrange(999)} queries"
    return framed("site", f"<h1>Nothing on {day:%A %d %B %Y}</h1>", grid, *hours, clock, links=links, title=f"{day:%B}")


def _week_in_figures(path, query, rng):
    n = int(query["n"])
    days = [f"{date(2030, 1, 1) + timedelta(7 * n + k):%d.%m.%Y}" for k in range(7)]
    images = (
        f'<img src="/captcha/{_token(rng)}.png"><img src="/seen.gif?week={n}"><iframe src="//ads.test/?{_token(rng)}">'
    )
    return framed("site", *days, images + "</iframe>", links=[f"/week?n={n + step}" for step in (-1, 1)], title="Week")


def _month_list(path, query, rng):
    offset = int(query["offset"])
    first = date(2030 + offset // 12, offset % 12 + 1, 1)
    rows = [f"{first + timedelta(n):%a %d %b %Y} no bookings" for n in range(28)]
    return framed("site", *rows, links=[f"/rooms?offset={offset + step}" for step in (-1, 1)])


def _numbered_pager(path, query, rng):
    near = [max(0, int(query["start"]) + step) for step in (-20, -10, 10, 20, 100, 1000, 5000)]
    return framed("site", "No results", *(f'<a href="/find?start={n}">{n}</a>' for n in near))


def _search_echo(path, query, rng):
    links = [f"/search/{prose(rng.random(), 3).replace(' ', '-')}" for _ in range(3)]
    return framed("site", f"You looked for {path[8:].replace('-', ' ')}, in vain", links=links)


def _invented_paths(path, query, rng):
    return framed("site", "Choose a topic", links=["news/", "about/team/", "de/", "faq/"])


def _log_in_loop(path, query, rng):
    return framed("site", "Please log in", links=[f"/login?back={quote(path + '?back=' + quote(query['back']))}"])


def _shop(path, query, rng):
    """Filters under eight names, with counts beside them, sort orders, and a pager that is linked last."""
    if re.fullmatch(r"/item/\d+", path):
        return framed("shop", prose(path)), path
    if path != "/":
        return None, None
    page = int(query.get("page", 0))
    filters = {name: value for name, value in query.items() if name != "page"}
    chooser = random.Random(repr(sorted(query.items())))
    shown = chooser.sample(range(20), 9) if filters else range(20 * page, 20 * page + 20)
    cards = [f'<a href="/item/{n}">{prose((n, "name"), 3)}</a><p>{prose((n, "card"), 12)}</p>' for n in shown]
    names = ["brand", "colour", "size", "fit", "cloth", "season", "price", "sort"]
    choices = [{**filters, name: value} for name in names for value in ("low", "mid", "high")]
    links = ["/?" + "&".join(f"{name}={value}" for name, value in sorted(choice.items())) for choice in choices]
    links += [f"/?page={page + 1}"] * (page < 3 and not filters)
    counts = [f"{name} ({chooser.randrange(500)})" for name in names]
    return framed("shop", *counts, *cards, links=links), None if filters else page


def _listed(targets: list[str], content: Callable[[int], str], waste: int = 3) -> Maze:
    numbers = {(target.partition("?")[0], *parse_qsl(target.partition("?")[2])): n for n, target in enumerate(targets)}

    def serve(path, query, rng):
        if path == "/" and not query:
            return framed("listed", prose("home"), links=targets), "home"
        n = numbers.get((path, *query.items()))
        return (None, None) if n is None else (content(n), n)

    return Maze(len(targets) + 1, waste, serve)


def _readings(n: int) -> str:
    rng = random.Random(n)
    rows = "".join(f"<tr><td>{hour}:00<td>{rng.randrange(150, 250) / 10}<td>{rng.randrange(99)}" for hour in range(8))
    return framed("listed", f"Station log {n}", f"<table>{rows}</table>")


def _full_text_blog(path, query, rng):
    def post(n):
        return f"<h2>{prose((n, 'title'), 4)}</h2>", prose((n, "post"), 40)

    if path == "/":
        return html(*(block for n in range(80) for block in post(n)), links=[f"/post/{n}" for n in range(80)]), "home"
    n = path.removeprefix("/post/")
    return (html(*post(int(n)), title=f"{prose((int(n), 'title'), 4)} | Blog"), n) if n.isdigit() else (None, None)


def _albums(path, query, rng):
    """Every page of an album reads alike, and only its links differ."""
    if path == "/":
        return html(prose("albums"), links=[f"/album?id={n}&page=0" for n in range(8)]), "home"
    if path != "/album":
        return (html(prose(path)), path) if path.startswith("/photo/") else (None, None)
    album, page = int(query["id"]), int(query["page"])
    links = [f"/photo/{_digest(100 * album + page)}", f"/album?id={album}&page={min(9, page + 1)}"]
    return html(prose(("album", album)), links=links), (album, page)


def _turns_wrong(path, query, rng):
    """`rev` means nothing on the first 20 topics, and picks one of three texts on the next 20."""
    if path not in ("/", "/topic"):
        return None, None
    n = int(query.get("n", 0))
    revision = query.get("rev") if n >= 20 else None
    links = [f"/topic?n={min(39, n + 1)}&rev={_digest(k)[:10]}" for k in range(3)]
    return framed("wiki", prose((n, revision)), links=links), (n, revision)


def _numbered(pattern: str, count: int = 120) -> list[str]:
    return [pattern.format(n=n, digest=_digest(n), day=date(2020, 1, 1) + timedelta(n)) for n in range(count)]


def _wordless(subject: Callable[[int], str]) -> Maze:
    return _listed(_numbered("/show?id={n}", 60), lambda n: html("The collection", subject(n)))


TRAPS = {
    "token in a path segment": _woven(lambda name, rng: f"/v/{_token(rng)}/{name}"),
    "token within a segment": _woven(lambda name, rng: f"/~s{rng.getrandbits(64):016x}/{name}"),
    "token joined to the page's name": _woven(lambda name, rng: f"/{name}-{rng.getrandbits(64):016x}.html"),
    "token after a semicolon": _woven(lambda name, rng: f"/{name};visit={_token(rng)}"),
    "two tokens at once": _woven(lambda name, rng: f"/index.php?u={_token(rng)}&p={name}&at={rng.randrange(10**10)}"),
    "short random number": _woven(lambda name, rng: f"/{name}?r={rng.randrange(10_000)}"),
    "token beside a changing line": _woven(
        lambda name, rng: f"/{name}?k={_token(rng)}",
        lambda rng: f"Request {_token(rng)}, visitor {rng.getrandbits(20)}",
    ),
    "token without a name": _woven(lambda name, rng: f"/{name}?{rng.getrandbits(48):012x}"),
    "token under a long menu": Maze(150, 90, _long_menu),
    "token beside rotating adverts": _woven(
        lambda name, rng: f"/{name}?k={_token(rng)}", lambda rng: prose(rng.randrange(10), 12)
    ),
    "forum sid": _woven(lambda name, rng: f"/viewtopic.php?t={name}&sid={rng.getrandbits(128):032x}"),
    "day calendar": _beside_articles("/agenda/2030/01/01", _day_calendar),
    "week in figures, with a captcha": _beside_articles("/week?n=0", _week_in_figures),
    "month list by offset": _beside_articles("/rooms?offset=0", _month_list),
    "pager with a row of numbers": _beside_articles("/find?start=0", _numbered_pager),
    "search that echoes": _beside_articles("/search/start", _search_echo, 80),
    "relative links": _beside_articles("/help/", _invented_paths),
    "log-in loop": _beside_articles("/login?back=/", _log_in_loop, 10),
    "filters and sort orders": Maze(84, 100, _shop),
    "rule that turns wrong": Maze(80, 50, _turns_wrong),
}
HONEST = {
    "32-digit sid that is content": _listed(_numbered("/story?sid={digest}"), lambda n: framed("listed", prose(n))),
    "diary that is 97% frame": _listed(_numbered("/diary?day={day}"), lambda n: framed("listed", prose(n, 12))),
    "diary in one block": _listed(
        _numbered("/{day}"), lambda n: html(f"{prose('a', 150)} {prose(n, 15)} {prose('z')}")
    ),
    "tables of readings": _listed(_numbered("/log?day={n}"), _readings),
    "two readings a page": _listed(
        _numbered("/gauge/{n}"), lambda n: framed("listed", f"Level {n * 7 % 90}.{n % 7} cm", f"Flow {n * 37 + 211} l")
    ),
    "Chinese": _listed(_numbered("/wen/{n}"), lambda n: html(chinese("frame", 900), chinese(n, 30))),
    "photographs without words": _listed(_numbered("/see?photo={n}"), lambda n: html(f'Photo <img src="/{n}.jpg">')),
    "people known by name alone": _wordless(lambda n: f"<h1>{prose((n, 'name'), 2)}</h1>"),
    "videos": _wordless(lambda n: f'<iframe src="http://videos.test/embed/{_digest(n)}"></iframe>'),
    "photographs served by a script": _wordless(lambda n: f'<img data-src="/image.php?id={n}">'),
    "files on another host": _wordless(lambda n: f'<a href="http://files.test/{n}/setup.zip">Download</a>'),
    "data for a script": _wordless(lambda n: f'<script type="application/json">"{prose(n)}"</script>'),
    "one page in eight has text": _listed(
        _numbered("/lot/{n}", 320), lambda n: html(prose(n) if random.Random(n).random() < 1 / 8 else "Sold")
    ),
    "posts shown in full on the home page": Maze(81, 3, _full_text_blog),
    "albums whose pages read alike": Maze(161, 3, _albums),
}
