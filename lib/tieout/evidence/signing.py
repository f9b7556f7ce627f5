"""Keys, and signatures over canonical JSON. The caller supplies the keys: a record never names its own trust."""

import hashlib
import hmac
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar, TypeVar

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import JsonValue

from tieout.errors import ControlError, EvidenceError
from tieout.evidence import canonical
from tieout.evidence.records.signed import Signed
from tieout.model.record import JsonObject, Record

S = TypeVar("S", bound=Signed)
_LABEL = "tieout-evidence-v1:"


class UnknownKeyError(EvidenceError):
    """A record names a key that the keyring does not hold."""


def labelled_digest(content: bytes) -> bytes:
    """What is signed in place of the record wherever KMS, which takes 4,096 bytes, may be the signer."""
    return (_LABEL + canonical.sha256(content)).encode()


class Key(ABC):
    """Makes and checks signatures of one algorithm."""

    algorithm: ClassVar[str]

    def __init__(self, key_id: str) -> None:
        self.key_id = key_id

    @abstractmethod
    def sign(self, content: bytes) -> bytes: ...

    @abstractmethod
    def accepts(self, content: bytes, signature: bytes) -> bool: ...

    def details(self) -> JsonObject:
        """What a manifest says of the key, beside its id."""
        return {}

    def public_pem(self) -> str | None:
        return None


class HmacKey(Key):
    algorithm = "HMAC-SHA256"

    def __init__(self, key_id: str, secret: bytes) -> None:
        super().__init__(key_id)
        self._secret = secret

    def sign(self, content: bytes) -> bytes:
        return hmac.digest(self._secret, content, hashlib.sha256)

    def accepts(self, content: bytes, signature: bytes) -> bool:
        return hmac.compare_digest(self.sign(content), signature)


class EcdsaKey(Key):
    algorithm = "ECDSA-P256"

    def __init__(self, key_id: str, pem: bytes) -> None:
        """Take a private key, or a public key that can only verify."""
        super().__init__(key_id)
        public: object
        try:
            private = serialization.load_pem_private_key(pem, None) if b"PRIVATE KEY" in pem else None
            public = private.public_key() if private else serialization.load_pem_public_key(pem)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            public = private = None
        if not isinstance(public, ec.EllipticCurvePublicKey) or not isinstance(public.curve, ec.SECP256R1):
            raise ControlError(
                f"the key {key_id} is not an unencrypted P-256 key in PEM form: make one with `tieout keygen NAME`"
            )
        self._public = public
        self._private = private if isinstance(private, ec.EllipticCurvePrivateKey) else None

    def sign(self, content: bytes) -> bytes:
        if self._private is None:
            raise ControlError("signing: a public key can verify but not sign: give `key` or `kms_key`")
        return self._private.sign(labelled_digest(content), ec.ECDSA(hashes.SHA256()))

    def accepts(self, content: bytes, signature: bytes) -> bool:
        try:
            self._public.verify(signature, labelled_digest(content), ec.ECDSA(hashes.SHA256()))
        except InvalidSignature:
            return False
        return True

    def public_pem(self) -> str:
        form = serialization.PublicFormat.SubjectPublicKeyInfo
        return self._public.public_bytes(serialization.Encoding.PEM, form).decode()


class Signer:
    """A key, and the name of whoever signs with it. `attested` says that AWS vouches for the name.

    With that person's own key as `personal`, each entry of the chain is countersigned.
    """

    def __init__(self, key: Key, identity: str, *, attested: bool, personal: EcdsaKey | None = None) -> None:
        self.key, self.identity, self.attested, self.personal = key, identity, attested, personal

    def countersignature(self, entry: JsonObject) -> JsonObject:
        """Return the field to add to an entry, if any."""
        text = _countersigned(entry | {"signed_by": self.identity})
        return {"countersignature": self.personal.sign(text).hex()} if self.personal else {}

    def sign(self, record: type[S], /, *parts: Record, **fields: JsonValue) -> S:
        """Signs the fields of `parts` and those that are named as one record, whose `content` is to be stored."""
        unsigned: JsonObject = {name: value for part in parts for name, value in part.document().items()} | fields
        unsigned |= {
            "type": record.record_type,
            "format": record.current_format,
            "signed_by": self.identity,
            "signed_by_source": "aws-sts" if self.attested else "self-asserted",
            "signature_alg": self.key.algorithm,
            "key_id": self.key.key_id,
        }
        content = canonical.encode(unsigned | {"signature": self.key.sign(canonical.encode(unsigned)).hex()})
        return record.parse(canonical.decode(content), content)


def is_countersigned(entry: Signed, public_pem: str) -> bool:
    fields = entry.as_read()
    signature = fields.get("countersignature")
    if not (isinstance(signature, str) and _is_hex(signature)):
        return False
    return EcdsaKey(entry.signed_by, public_pem.encode()).accepts(_countersigned(fields), bytes.fromhex(signature))


def _countersigned(entry: JsonObject) -> bytes:
    """Return the bytes that a personal key signs. They include `previous`, so the signature fits no other history."""
    names = ("control_id", "sequence", "previous", "timestamp", "kind", "body", "signed_by")
    return canonical.encode({"type": "countersignature"} | {name: entry[name] for name in names})


def new_private_pem() -> str:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(*form).decode()


class Keyring:
    """The keys that a reader trusts, by their ids."""

    def __init__(self, keys: Iterable[Key]) -> None:
        self.keys = {key.key_id: key for key in keys}

    def candidates(self, key_id: str) -> list[Key]:
        return [self.keys[key_id]] if key_id in self.keys else []

    def open(self, content: bytes, expected: type[S]) -> S:
        """Checks the signature, and only then parses the record."""
        document = canonical.decode(content)
        signature, key_id = document.get("signature"), document.get("key_id")
        if not isinstance(signature, str) or not isinstance(key_id, str) or not _is_hex(signature):
            raise EvidenceError("it is not signed")
        keys = self.candidates(key_id)
        if not keys:
            raise UnknownKeyError(f"it is signed with the unknown key {key_id[:80]!r}")
        signed = canonical.encode({name: value for name, value in document.items() if name != "signature"})
        # The key decides the algorithm. Taking it from the record would let a public key serve as an HMAC secret.
        fitting = (key for key in keys if key.algorithm == document.get("signature_alg"))
        if not any(key.accepts(signed, bytes.fromhex(signature)) for key in fitting):
            raise EvidenceError(f"its signature is not valid for the key {key_id[:80]!r}")
        if document.get("type") != expected.record_type:
            raise EvidenceError(f"it is not a {expected.record_type} record")
        return expected.parse(document, content)


class AnonymousKeyring(Keyring):
    """Keys handed over as files, with no ids: each is tried."""

    def candidates(self, key_id: str) -> list[Key]:
        return list(self.keys.values())


def _is_hex(text: str) -> bool:
    return 0 < len(text) <= 256 and len(text) % 2 == 0 and not text.strip("0123456789abcdef")
