ADDONS = {"crawler.Addon": 0}
SPIDER_MODULES = [
    "tests.support.project.spiders",
    "tests.support.project.promises",
    "tests.support.project.redis_spiders",
]
USER_AGENT = "their-bot/2"
LOG_LEVEL = "WARNING"
