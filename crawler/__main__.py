"""The `crawler` command: `scrapy` with this project's settings, from any folder."""

import os
import sys


def main() -> None:
    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "crawler.settings")
    try:
        if sys.argv[1:] == ["--version"]:
            from crawler.config.defaults import VERSION

            print(f"crawler {VERSION}")
            return
        from scrapy.cmdline import execute

        execute()
    except KeyboardInterrupt:  # most likely during the imports, which take a second
        sys.exit(130)


if __name__ == "__main__":
    main()
