"""From a control's settings to the objects that do the work."""

import getpass
import logging
import os
import socket
from pathlib import Path

from tieout.control.control import Control, Policy
from tieout.control.outputs import KeyConfig
from tieout.control.parsing import MAX_CONTROL_BYTES, build_control, build_policy, parse_yaml
from tieout.control.references import Fetchers, read_text
from tieout.errors import ControlError, RunError
from tieout.evidence.signing import EcdsaKey, HmacKey, Key, Keyring, Signer
from tieout.evidence.store import FolderStore, Store
from tieout.evidence.vault import Vault
from tieout.model.formats import Document
from tieout.model.plan import ROLES
from tieout.runtime.location import Location
from tieout.runtime.parcel import as_typed, here
from tieout.runtime.yarn import refuse_passing_folders

log = logging.getLogger(__name__)
_STRONG_KEY_BYTES = 32
_OUTPUTS = ("output.delta", "output.evidence", "output.index.path", "stream.checkpoint")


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


def read_control_file(name: str) -> tuple[Document, Path]:
    """The settings, and the folder at which relative paths start."""
    location = Location(name if "://" in name else str(as_typed(name)))
    try:
        with location.open() if location.on_s3 else here(Path(location.uri)).open("rb") as file:
            content = file.read(MAX_CONTROL_BYTES + 1)
    except OSError as error:
        raise ControlError(f"cannot read the control {name}: {error.strerror or error}") from None
    return parse_yaml(content, name), as_typed(".") if location.on_s3 else Path(location.uri).parent


def load_control(name: str) -> Control:
    control = build_control(*read_control_file(name), name, FETCHERS)
    refuse_passing_folders(local_outputs(control.without_secrets()))
    return control


def load_policy(name: str, *, delivers: bool = False) -> Policy:
    policy = build_policy(*read_control_file(name), name, FETCHERS, delivers=delivers)
    refuse_passing_folders(local_outputs(policy.model_dump(mode="json")))
    return policy


def local_outputs(document: Document) -> dict[str, str]:
    """The folders, as against S3, that a control writes to, by setting. From its settings as written or as loaded."""
    places = {}
    for setting in _OUTPUTS:
        value: object = document
        for name in setting.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if isinstance(value, str):
            places[setting] = os.path.expandvars(value)
    return {setting: place for setting, place in places.items() if "://" not in place and "${" not in place}


def jar_features(document: Document) -> set[str]:
    """From the settings as written or as loaded, so that a launcher needs no secret to pick the jars."""
    sides = [side for role in ROLES if isinstance(side := document.get(role), dict)]
    output = document.get("output")
    places = [str(side.get("path")) for side in sides] + [str(output.get("delta")) if isinstance(output, dict) else ""]
    features = {"delta", *(str(side.get("type")) for side in sides)}
    stream = document.get("stream")
    places += [str(stream.get("checkpoint"))] if isinstance(stream, dict) else []
    if any(os.path.expandvars(place).startswith(("s3://", "s3a://")) for place in places):
        features.add("s3")
    return features


def _key(config: KeyConfig) -> Key:
    hmac = config.algorithm == "HMAC-SHA256"
    if config.kms_key:
        from tieout.runtime.aws.kms import KmsEcdsaKey, KmsHmacKey

        return (KmsHmacKey if hmac else KmsEcdsaKey)(config.key_id, config.kms_key)
    material = (config.key.get_secret_value() if config.key else str(config.public_key)).encode()
    return (HmacKey if hmac else EcdsaKey)(config.key_id, material)


def _store(policy: Policy) -> Store:
    location = f"{policy.output.evidence}/{policy.control_id}"
    if not location.startswith("s3://"):
        return FolderStore(Path(location))
    from tieout.runtime.aws.s3_store import S3Store

    return S3Store(location, policy.output.retention_years)


def _signer(policy: Policy, key: Key, name: str | None) -> Signer:
    secret = policy.signing.key
    if isinstance(key, HmacKey) and secret and len(secret.get_secret_value()) < _STRONG_KEY_BYTES:
        log.warning("signing.key is short enough to guess: make one with `openssl rand -hex 32`")
    service = "kms" if policy.signing.kms_key else "s3" if policy.output.evidence.startswith("s3://") else None
    if service:
        from tieout.runtime.aws.session import caller_arn, on_aws, region_of

        if on_aws(service, region_of(policy.signing.kms_key or "")):
            return Signer(key, caller_arn(), attested=True)
    return Signer(key, name or os.environ.get("TIEOUT_SIGNED_BY") or login_name(), attested=False)


def login_name() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = f"uid-{os.getuid()}"
    return f"{user}@{socket.gethostname()}"


def open_vault(policy: Policy, signed_by: str | None = None) -> Vault:
    keys = [_key(config) for config in (policy.signing, *policy.signing.keyring)]
    return Vault(_store(policy), Keyring(keys), policy.control_id, lambda: _signer(policy, keys[0], signed_by))
