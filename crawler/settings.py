"""The project's settings. The add-on does the wiring and sets the defaults; docs/settings.md lists them."""

from crawler.tuning import tune_imports

tune_imports()

BOT_NAME = "crawler"
ADDONS = {"crawler.Addon": 0}
SPIDER_MODULES = ["crawler.spiders"]
COMMANDS_MODULE = "crawler.commands"
FEED_EXPORT_ENCODING = "utf-8"
LOG_LEVEL = "WARNING"
