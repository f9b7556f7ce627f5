"""Signing keys that never leave AWS KMS."""

from functools import cached_property

from botocore.exceptions import ClientError
from cryptography.hazmat.primitives import serialization

from tieout.evidence.signing import EcdsaKey, Key, labelled_digest
from tieout.model.record import JsonObject
from tieout.runtime.aws.session import client, code_of, region_of, translated


class _KmsKey(Key):
    def __init__(self, key_id: str, name: str) -> None:
        super().__init__(key_id)
        self._name = name
        self._kms = client("kms", region_of(name))

    @cached_property
    def _arn(self) -> str:
        """An alias can be pointed at another key; the ARN cannot."""
        with translated(f"find the KMS key {self._name}"):
            return str(self._kms.describe_key(KeyId=self._name)["KeyMetadata"]["Arn"])

    def details(self) -> JsonObject:
        return {"kms_key_arn": self._arn}


class KmsHmacKey(_KmsKey):
    algorithm = "HMAC-SHA256-KMS"

    def sign(self, content: bytes) -> bytes:
        with translated(f"sign with the KMS key {self._name}"):
            return bytes(self._kms.generate_mac(**self._request(content))["Mac"])

    def accepts(self, content: bytes, signature: bytes) -> bool:
        with translated(f"verify with the KMS key {self._name}"):
            try:
                return bool(self._kms.verify_mac(**self._request(content), Mac=signature)["MacValid"])
            except ClientError as error:
                if code_of(error) == "KMSInvalidMacException":
                    return False
                raise

    def _request(self, content: bytes) -> dict[str, str | bytes]:
        return {"KeyId": self._arn, "Message": labelled_digest(content), "MacAlgorithm": "HMAC_SHA_256"}


class KmsEcdsaKey(_KmsKey):
    algorithm = EcdsaKey.algorithm

    @cached_property
    def _public(self) -> EcdsaKey:
        with translated(f"fetch the public half of the KMS key {self._name}"):
            key = serialization.load_der_public_key(self._kms.get_public_key(KeyId=self._arn)["PublicKey"])
        form = serialization.PublicFormat.SubjectPublicKeyInfo
        return EcdsaKey(self.key_id, key.public_bytes(serialization.Encoding.PEM, form))

    def sign(self, content: bytes) -> bytes:
        with translated(f"sign with the KMS key {self._name}"):
            answer = self._kms.sign(
                KeyId=self._arn, Message=labelled_digest(content), MessageType="RAW", SigningAlgorithm="ECDSA_SHA_256"
            )
        return bytes(answer["Signature"])

    def accepts(self, content: bytes, signature: bytes) -> bool:
        return self._public.accepts(content, signature)

    def public_pem(self) -> str:
        return self._public.public_pem()
