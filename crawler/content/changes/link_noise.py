"""Removes from a link the parts that differ on every fetch. The result is only for comparing."""

import re

_PATH_SESSION = re.compile(r";\w{0,8}(?:sessionid|sessid|sid)=[^/?;]*|/\((?:[A-Z]\([\w-]{1,200}\)){1,4}\)", re.I)
_NOISY_NAME = re.compile(
    r"utm_.*|.*(?:sess(?:ion)?(?:_?(?:id|key))?|token|nonce|csrf|xsrf|clid)|aspsessionid.*|x-amz-.*|_|_g[al]"
    r"|cfid|oscsid|zenid|rand(?:om)?|rnd|cb|(?:no)?cache(?:bust(?:er)?)?|sig(?:nature)?|expires|timestamp|ts"
)
# These name a page, however random their values look.
_NAMES_A_PAGE = re.compile(r"(?!sid$).*id|p|q|page|doc|file|item|article|post|story|product|sku|slug|url|title|commit")
_RANDOM_VALUE = re.compile(
    r"1\d{9}(?:\d{3}|\.\d+)?|0\.\d{6,}|\d{15,}|(?=.*[a-f])[\da-f-]{12,}|(?=.*[a-z])(?=.*[A-Z])(?=.*[\d_-])[\w+/=%.-]{16,}"
    r"|(?=(?:[a-z]*+\d++[a-z]){2})[a-z\d]{12,}"
)
_HEX = re.compile(r"(?=.*[a-f])[\da-f]{8,}")
MAX_PARAMETER_CHARS = 2000


def links_without_noise(hrefs: set[str]) -> set[str]:
    if any(map("".join(hrefs).__contains__, "?#;( ")):
        hrefs = set(map(_without_noise, hrefs))
    return hrefs - {""}


def _without_noise(href: str) -> str:
    href, _, fragment = href.strip().partition("#")
    # A route such as #/inbox or #!/inbox names a page.
    is_route = fragment.startswith(("/", "!")) and fragment.strip("/!")
    return f"{_plain(href)}#{_plain(fragment)}" if is_route else _plain(href)


def _plain(href: str) -> str:
    if ";" in href or "(" in href:
        if href[:11].lower() == "javascript:":
            return ""
        href = _PATH_SESSION.sub("", href)
    path, _, query = href.partition("?")
    if not query:
        return path
    return "&".join([path, *sorted(pair for pair in query.split("&") if not _is_noise(pair))])


def _is_noise(pair: str) -> bool:
    name, equals, value = pair[:MAX_PARAMETER_CHARS].partition("=")
    if not equals:
        return not name or bool(_RANDOM_VALUE.fullmatch(name))
    name = name[:40].lower()
    if _NOISY_NAME.fullmatch(name):
        return True
    if name == "sid":  # a story's number on some sites, a session on others
        return len(value) >= 8
    return not _NAMES_A_PAGE.fullmatch(name) and bool(_RANDOM_VALUE.fullmatch(value) or _HEX.fullmatch(value))
