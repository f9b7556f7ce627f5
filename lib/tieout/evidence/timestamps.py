"""Checks RFC 3161 time stamps, offline. The caller supplies the roots that it trusts."""

from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from rfc3161_client import VerificationError, VerifierBuilder, decode_timestamp_response

from tieout.errors import ControlError, EvidenceError


class Authority:
    def __init__(self, roots: str) -> None:
        try:
            self._roots = x509.load_pem_x509_certificates(roots.encode())
        except ValueError:
            raise ControlError("the time stamps' root is not a certificate in PEM form: get it again") from None

    @property
    def name(self) -> str:
        """Each root's subject, and the start of what `openssl x509 -fingerprint -sha256` prints for it."""
        return "; ".join(
            f"{root.subject.rfc4514_string()} ({root.fingerprint(hashes.SHA256()).hex()[:16]})" for root in self._roots
        )

    def time_of(self, token: bytes, sha256: str) -> datetime:
        """Return the time at which the token says that this digest existed.

        Certificates are held to that time and not to today's, so a token outlives them.
        """
        failure = None
        for root in self._roots:  # one at a time, since two may have the same name
            try:
                response = decode_timestamp_response(token)
                VerifierBuilder(roots=[root]).build().verify(response, bytes.fromhex(sha256))
            except (ValueError, VerificationError) as error:
                failure = error
            else:
                return response.tst_info.gen_time
        raise EvidenceError(f"its time stamp is not valid under {self.name}: {failure}")
