"""The real browser that tests drive."""

import os
import shutil

import pytest


def need_chromium():
    """The executable's path."""
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
