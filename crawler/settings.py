"""The project's settings. The add-on does the wiring and sets the defaults; docs/settings.md lists them."""

import os

# Nothing here multiplies dense matrices, and the idle threads of numpy's BLAS spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

BOT_NAME = "crawler"
ADDONS = {"crawler.Addon": 0}
SPIDER_MODULES = ["crawler.spiders"]
COMMANDS_MODULE = "crawler.commands"
FEED_EXPORT_ENCODING = "utf-8"
LOG_LEVEL = "WARNING"
REDIS_URL = os.environ.get("CRAWLER_REDIS_URL")  # keeps a password off the command line
