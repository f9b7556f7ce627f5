"""From the name of a control file to its checked settings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from tieout.connectors.registry import control_model
from tieout.control.control import Control, Policy
from tieout.control.parsing import MAX_CONTROL_BYTES, build_control, build_policy, parse_yaml
from tieout.control.references import Fetchers, resolve, setting_at
from tieout.control.values import listed
from tieout.errors import ControlError
from tieout.model.key_mask import KeyMask
from tieout.model.record import JsonObject
from tieout.run.jars import jar_names, jar_sets
from tieout.runtime.location import Location
from tieout.runtime.parcel import as_typed, here
from tieout.runtime.secret_stores import FETCHERS
from tieout.runtime.spark import LazySpark
from tieout.runtime.yarn import refuse_passing_folders

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_OUTPUTS = ("output.delta", "output.evidence", "output.index.path", "stream.checkpoint")


def read_control_file(name: str) -> tuple[JsonObject, Path]:
    """The settings, and the folder at which relative paths start."""
    location = Location(name if "://" in name else str(as_typed(name)))
    try:
        with location.open() if location.on_s3 else here(Path(location.uri)).open("rb") as file:
            content = file.read(MAX_CONTROL_BYTES + 1)
    except OSError as error:
        raise ControlError(f"cannot read the control {name}: {error.strerror or error}") from None
    return parse_yaml(content, name), as_typed(".") if location.on_s3 else Path(location.uri).parent


def control_from(
    settings: Mapping[str, object], folder: Path, origin: str = "CONTROL", fetchers: Fetchers = FETCHERS
) -> Control:
    """Checks the settings, and looks up their secrets. Relative paths start at `folder`."""
    return build_control(control_model(), settings, folder, origin, fetchers)


def checked_control(settings: Mapping[str, object], folder: Path, origin: str) -> Control:
    """Load a control as `control_from` does, and refuse an output that a cluster's driver would lose."""
    control = control_from(settings, folder, origin)
    refuse_passing_folders(local_outputs(control.without_secrets()))
    return control


def checked_policy(settings: Mapping[str, object], folder: Path, origin: str, *, delivers: bool = False) -> Policy:
    """Only what is needed to use the evidence; with `delivers`, also the alerts and the index."""
    policy = build_policy(control_model(), settings, folder, origin, FETCHERS, delivers=delivers)
    refuse_passing_folders(local_outputs(policy.model_dump(mode="json")))
    return policy


def masked_key_of(settings: Mapping[str, object], folder: Path) -> KeyMask | None:
    """Return the control's `key_mask`, from its settings as written, and without reading its sides."""
    names = listed(settings.get("key") or [])
    flags = [setting_at(settings, ["columns", name, "mask"]) or False for name in names]  # type: ignore[attr-defined]
    parts = TypeAdapter(tuple[bool, ...]).validate_python(flags)
    secret = setting_at(settings, ["output", "mask_key"]) if any(parts) else None
    return KeyMask(str(resolve(secret, "output.mask_key", folder, FETCHERS)).encode(), parts) if secret else None


def load_control(name: str) -> Control:
    return checked_control(*read_control_file(name), name)


def load_policy(name: str, *, delivers: bool = False) -> Policy:
    return checked_policy(*read_control_file(name), name, delivers=delivers)


def local_outputs(document: JsonObject) -> dict[str, str]:
    """The folders, as against S3, that a control writes to, by setting. From its settings as written or as loaded."""
    places = {}
    for setting in _OUTPUTS:
        if isinstance(value := setting_at(document, setting.split(".")), str):
            places[setting] = os.path.expandvars(value)
    return {setting: place for setting, place in places.items() if "://" not in place and "${" not in place}


def spark_for(control: Control, session: "SparkSession | None" = None, *, kafka: bool = False) -> LazySpark:
    """The caller's session, or else one that will start with the control's jars."""
    return LazySpark(jar_sets(jar_names(control.without_secrets()) | ({"kafka"} if kafka else set())), session)
