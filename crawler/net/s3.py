"""Clients for S3-compatible storage, set up from Scrapy's `AWS_*` settings."""

import os
from typing import Any

from scrapy.settings import BaseSettings

from crawler.config.values import checked, flag
from crawler.errors import InputError

_OPTIONS = {
    "AWS_ACCESS_KEY_ID": "aws_access_key_id",
    "AWS_SECRET_ACCESS_KEY": "aws_secret_access_key",
    "AWS_SESSION_TOKEN": "aws_session_token",
    "AWS_ENDPOINT_URL": "endpoint_url",
    "AWS_REGION_NAME": "region_name",
}


def client_options(settings: BaseSettings) -> dict[str, Any]:
    """The arguments for `boto3.client`."""
    options = {option: settings[name] for name, option in _OPTIONS.items() if settings[name]}
    if settings["AWS_USE_SSL"] not in (None, ""):
        options["use_ssl"] = checked("AWS_USE_SSL", settings["AWS_USE_SSL"], flag)
    if settings["AWS_VERIFY"] not in (None, ""):
        options["verify"] = checked("AWS_VERIFY", settings["AWS_VERIFY"], _flag_or_file)
    return options


def _flag_or_file(value: Any) -> bool | str:
    """boto3 would take the command line's "False" for a file's name."""
    try:
        return flag(value)
    except ValueError:
        if os.path.exists(path := os.path.expanduser(str(value))):
            return path
        raise ValueError("true, false or a file of CA certificates") from None


def make_client(options: dict[str, Any]) -> Any:
    try:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError
    except ImportError as error:
        raise InputError("Uploading to S3 needs boto3, from the s3 extra: pip install boto3") from error
    timeouts = Config(connect_timeout=10, read_timeout=60, retries={"mode": "standard", "total_max_attempts": 3})
    try:
        return boto3.session.Session().client("s3", **{"config": timeouts, **options})
    except (BotoCoreError, TypeError, ValueError) as error:
        raise InputError(f"Cannot set up the upload to S3: {error}") from error


def in_this_thread() -> Any:
    """A transfer's configuration. boto3's own threads would keep the process from exiting."""
    from boto3.s3.transfer import TransferConfig

    return TransferConfig(use_threads=False, preferred_transfer_client="classic")
