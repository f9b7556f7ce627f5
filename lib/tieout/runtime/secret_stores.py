"""Where the `${scheme:name}` references of a control are looked up."""

import os
from pathlib import Path

from tieout.control.references import Fetchers, read_text
from tieout.errors import ControlError, RunError
from tieout.runtime.parcel import here


def _aws_secret(name: str) -> str:
    from tieout.runtime.aws.secrets import fetch_secret

    return fetch_secret(name)


def _databricks_secret(name: str) -> str:
    scope, _, key = name.partition("/")
    if "DATABRICKS_RUNTIME_VERSION" not in os.environ or not key:
        raise ControlError(f"${{databricks-secret:{name}}} needs the form SCOPE/KEY, and works only on Databricks")
    from databricks.sdk.runtime import dbutils

    try:
        return str(dbutils.secrets.get(scope, key))
    except Exception as error:
        raise RunError(f"could not read the Databricks secret {name} ({type(error).__name__})") from None


FETCHERS: Fetchers = {
    "file": lambda path: read_text(str(here(Path(path)))),
    "aws-secret": _aws_secret,
    "databricks-secret": _databricks_secret,
}
