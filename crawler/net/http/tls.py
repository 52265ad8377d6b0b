"""The TLS client settings, as Scrapy names them."""

import logging
import os
import ssl
import sys
from functools import cached_property

from scrapy.settings import BaseSettings

from crawler.errors import InputError

logger = logging.getLogger(__name__)

_VERSIONS = {
    "TLSv1.0": ssl.TLSVersion.TLSv1,
    "TLSv1.1": ssl.TLSVersion.TLSv1_1,
    "TLSv1.2": ssl.TLSVersion.TLSv1_2,
    "TLSv1.3": ssl.TLSVersion.TLSv1_3,
}
_OP_LEGACY_SERVER_CONNECT = 0x4  # servers without RFC 5746; the ssl module names it from Python 3.12


class UnknownVersion(InputError, ValueError):
    """A setting names no version of TLS. Scrapy raises ValueError for that."""


class TlsConfig:
    """Builds the SSL context for a crawl's connections.

    It checks the settings at once, but loads the trusted certificates, which is slow, on first need.
    """

    def __init__(self, settings: BaseSettings) -> None:
        self.is_verbose = settings.getbool("DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING")
        self._verify = settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES")
        self._min_version = _version(settings, "DOWNLOAD_TLS_MIN_VERSION")
        self._max_version = _version(settings, "DOWNLOAD_TLS_MAX_VERSION")
        self._ciphers: str = settings.get("DOWNLOADER_CLIENT_TLS_CIPHERS") or "DEFAULT"
        if self._ciphers != "DEFAULT":
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers(self._ciphers)
            except ssl.SSLError:
                raise InputError(f"DOWNLOADER_CLIENT_TLS_CIPHERS: {self._ciphers!r} selects no cipher") from None

    @cached_property
    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.options |= _OP_LEGACY_SERVER_CONNECT
        context.set_alpn_protocols(["http/1.1"])
        context.set_ciphers(self._ciphers)
        if self._min_version:
            context.minimum_version = self._min_version
        if self._max_version:
            context.maximum_version = self._max_version
        if self._verify:
            import certifi

            context.load_default_certs()  # OpenSSL reads SSL_CERT_FILE and SSL_CERT_DIR here
            context.load_verify_locations(certifi.where())
        else:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        _log_keys_if_asked(context)
        return context


def _log_keys_if_asked(context: ssl.SSLContext) -> None:
    path = os.environ.get("SSLKEYLOGFILE")
    if path and not sys.flags.ignore_environment:
        try:
            context.keylog_filename = path
        except OSError as error:
            logger.warning("Cannot write TLS session keys to %s: %s", path, error.strerror)


def _version(settings: BaseSettings, name: str) -> ssl.TLSVersion | None:
    value = settings.get(name)
    if value and value not in _VERSIONS:
        raise UnknownVersion(f"Unknown {name} value: {value}. Use one of {', '.join(_VERSIONS)}")
    return _VERSIONS[value] if value else None
