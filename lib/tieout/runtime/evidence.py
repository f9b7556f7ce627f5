"""Opens a control's evidence: its store, its keys, and the name of whoever signs."""

import getpass
import logging
import os
import socket
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tieout.control.control import Policy
from tieout.control.outputs import ApproverConfig, KeyConfig
from tieout.errors import ControlError
from tieout.evidence.signing import EcdsaKey, HmacKey, Key, Keyring, Signer
from tieout.evidence.store import FolderStore, Store
from tieout.evidence.writer import EvidenceWriter
from tieout.model.environment import Clock
from tieout.model.period import now

if TYPE_CHECKING:
    from tieout.evidence.timestamps import Authority

log = logging.getLogger(__name__)
_STRONG_KEY_BYTES = 32


def open_evidence(
    policy: Policy, signed_by: str | None = None, clock: Clock = now, personal_key: Path | None = None
) -> EvidenceWriter:
    keys = [_key(config) for config in (policy.signing, *policy.signing.keyring)]
    signer = partial(_signer, policy, keys[0], signed_by, personal_key)
    return EvidenceWriter(_store(policy), Keyring(keys), policy.control_id, signer, clock)


def authority_of(policy: Policy) -> "Authority | None":
    if not policy.signing.timestamp:
        return None
    from tieout.evidence.timestamps import Authority

    return Authority(policy.signing.timestamp.root)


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


def _signer(policy: Policy, key: Key, name: str | None, personal_key: Path | None) -> Signer:
    personal = None
    if personal_key:
        personal = _personal_key(personal_key)
        listed = (each for each in policy.approvers or () if isinstance(each, ApproverConfig))
        name = name or next((e.name for e in listed if e.public_key == personal.public_pem()), personal_key.stem)
    secret = policy.signing.key
    if isinstance(key, HmacKey) and secret and len(secret.get_secret_value()) < _STRONG_KEY_BYTES:
        log.warning("signing.key is short enough to guess: make one with `openssl rand -hex 32`")
    service = "kms" if policy.signing.kms_key else "s3" if policy.output.evidence.startswith("s3://") else None
    if service:
        from tieout.runtime.aws.session import caller_arn, on_aws, region_of

        if on_aws(service, region_of(policy.signing.kms_key or "")):
            return Signer(key, caller_arn(), attested=True, personal=personal)
    return Signer(key, name or os.environ.get("TIEOUT_SIGNED_BY") or login_name(), attested=False, personal=personal)


def _personal_key(file: Path) -> EcdsaKey:
    pem = file.read_bytes()
    if b"PRIVATE KEY" not in pem:
        raise ControlError(f"--sign-with: {file} is not a private key: give the NAME.pem that `tieout keygen` wrote")
    return EcdsaKey(str(file), pem)


def login_name() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = f"uid-{os.getuid()}"
    return f"{user}@{socket.gethostname()}"
