"""What every signed file has, and the pointer by which one file vouches for another."""

from typing import ClassVar, Self

from pydantic import PrivateAttr, ValidationError

from tieout.errors import NewerFormatError, RunError
from tieout.evidence import canonical
from tieout.model.formats import EVIDENCE_FORMAT
from tieout.model.record import JsonObject, Record


class Pointer(Record):
    path: str
    sha256: str
    bytes: int
    version_id: str | None


class Signed(Record):
    """A record whose signature has held. Only `Keyring.open` makes one."""

    record_type: ClassVar[str]  # its `type` field, so that one kind of record cannot stand for another
    current_format: ClassVar[int] = EVIDENCE_FORMAT

    format: int
    signed_by: str
    signed_by_source: str
    signature_alg: str
    key_id: str

    _content: bytes = PrivateAttr()

    @property
    def content(self) -> bytes:
        """The bytes as they were read. They are never rebuilt from the fields."""
        return self._content

    def as_read(self) -> JsonObject:
        return canonical.decode(self._content)

    @classmethod
    def class_for(cls, fields: JsonObject) -> type[Self]:
        """The subclass that these fields are parsed as."""
        return cls

    @classmethod
    def parse(cls, fields: JsonObject, content: bytes) -> Self:
        """Parses the fields of `content`, whose signature the caller has checked."""
        version = fields.get("format")
        if isinstance(version, int) and version > cls.current_format:
            raise NewerFormatError(f"the {cls.record_type} record has format {version}: upgrade tieout to read it")
        try:
            record = cls.class_for(fields).model_validate(fields)
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise RunError(f"a signed {cls.record_type} record has no readable `{where}`: upgrade tieout") from None
        record._content = content
        return record
