"""URLs: resolved as a browser does, taken apart by slicing, and reduced to keys.

Invariant: the canonical URL is only a key. A URL is fetched as it was linked.

Only `decode_url`, `resolve` and `parse_url` accept arbitrary text. The rest expect a URL that one of them returned.
"""

import re
import string
from hashlib import blake2b
from urllib.parse import quote, unquote

import ada_url

MEDIA_EXTENSIONS = frozenset(
    """
    ai apng avif bmp cr2 cur dng eps gif heic heif ico jfif jp2 jpeg jpg jxl nef png psd svg svgz tga tif tiff webp xcf
    aac aif aiff amr flac m3u m3u8 m4a m4b mid midi mp3 oga ogg opus wav weba wma
    3g2 3gp asf avi flv m2ts m4s m4v mkv mov mp4 mpeg mpg ogv rmvb swf vob webm wmv
    eot otf ttc ttf woff woff2
    7z bz2 cab gz lz lz4 lzma rar tar tbz tbz2 tgz txz xz zip zst
    apk appimage bin crx deb dll dmg egg exe img ipa iso jar msi msix pkg pyc rpm wasm whl xpi torrent
    cjs css js less mjs scss
    """.split()  # noqa: SIM905
)

_WEB_SCHEMES = ("http://", "https://")
_ROUTE_MARKS = ("/", "!")
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_ESCAPE_OR_UNSAFE = re.compile(r"%[0-9A-Fa-f]{2}|[^A-Za-z0-9\-._~:/?#@!$&'()*+,;=]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def resolve(base: str, href: str, *, keep_routes: bool = False) -> str | None:
    """The absolute http(s) URL of a link, without its fragment, or None. Routes are `#/...` and `#!...`."""
    try:
        url = ada_url.join_url(_without_surrogates(base), _without_surrogates(href))
    except ValueError:
        return None
    return _web_url(url, keep_routes=keep_routes)


def parse_url(text: str) -> str | None:
    """An absolute http(s) URL as a browser would write it, or None. A route fragment is kept."""
    try:
        url = ada_url.normalize_url(_without_surrogates(text))
    except ValueError:
        return None
    return _web_url(url, keep_routes=True)


def _without_surrogates(text: str) -> str:
    """ada-url refuses a lone surrogate, which a browser replaces."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _web_url(url: str, *, keep_routes: bool) -> str | None:
    if not url.startswith(_WEB_SCHEMES):
        return None
    page, _, fragment = url.partition("#")
    return url if keep_routes and fragment.startswith(_ROUTE_MARKS) else page


def split_credentials(url: str) -> tuple[str, str | None]:
    """The URL without its userinfo, and "user:password" decoded, if there was any."""
    if "@" not in url:
        return url, None
    scheme, _, rest = url.partition("://")
    authority, slash, target = rest.partition("/")
    userinfo, at, address = authority.rpartition("@")
    if not at:
        return url, None
    user, _, password = userinfo.partition(":")
    return f"{scheme}://{address}{slash}{target}", f"{unquote(user)}:{unquote(password)}"


def host_of(url: str) -> str:
    """The host alone, without a trailing dot. An IPv6 address keeps its brackets."""
    host = url.split("/", 3)[2]
    if "@" in host:
        host = host.rpartition("@")[2]
    if ":" in host and host[-1] != "]":
        host = host.rpartition(":")[0]
    return host.removesuffix(".")


def decode_url(header: bytes) -> str:
    """A header that names a URL. Bytes that are not UTF-8 are escaped, and so go back to the server as they came."""
    try:
        return header.decode()
    except UnicodeDecodeError:
        return quote(header, safe=bytes(range(32, 127)))


def origin_of(url: str) -> str:
    """Scheme, host and port, such as "http://example.com:8080"."""
    parts = url.split("/", 3)
    authority = parts[2]
    if "@" in authority:
        authority = authority.rpartition("@")[2]
    return f"{parts[0]}//{authority}"


def target_of(url: str) -> str:
    """The path and query, as sent in a request."""
    start = url.find("/", 8)
    if start < 0:
        return "/"
    return url[start:].partition("#")[0] if "#" in url else url[start:]


def normalise(url: str) -> str:
    """One spelling for URLs that mean the same. It is only a key: fetch the URL as it was linked."""
    url = split_credentials(url)[0]
    start = url.find("/", 8)
    if start < 0:
        return url
    page, _, fragment = _ESCAPE_OR_UNSAFE.sub(_respell, url[start:]).partition("#")
    path, _, query = page.partition("?")
    if "&" in query:
        # The sort is stable, since the order of a repeated parameter's values can matter.
        query = "&".join(sorted(filter(None, query.split("&")), key=_parameter_name))
    key = f"{url[:start]}{path}?{query}" if query else url[:start] + path
    # The empty route is the page itself.
    return f"{key}#{fragment}" if fragment.startswith(_ROUTE_MARKS) and fragment.strip("!/") else key


def _parameter_name(parameter: str) -> str:
    return parameter.partition("=")[0]


def _respell(match: re.Match[str]) -> str:
    found = match[0]
    if len(found) == 1:
        return "%" + _without_surrogates(found).encode().hex("%").upper()
    character = chr(int(found[1:], 16))
    return character if character in _UNRESERVED else found.upper()


def hash_key(text: str) -> int:
    """A stable hash of 63 bits, so that it fits a signed 64-bit integer."""
    return int.from_bytes(blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()) >> 1


def is_media(url: str) -> bool:
    """Whether the path's extension names something that holds no page: an image, an archive, a script..."""
    if "?" in url or "#" in url or ";" in url:
        url = url.partition("#")[0].partition("?")[0].partition(";")[0]
    stem, _, extension = url.rpartition(".")
    extension = extension.lower()
    if extension not in MEDIA_EXTENSIONS or stem.count("/") < 3:
        return False
    name = stem.rpartition("/")[2].lower()
    if extension == "gz":
        return not (name.endswith(".xml") or "sitemap" in name)
    # Wikis name pages after their subjects: /wiki/Node.js and /wiki/File:Cat.jpg are HTML.
    return not (name.startswith("file:") or stem.rpartition("/")[0].endswith("/wiki"))
