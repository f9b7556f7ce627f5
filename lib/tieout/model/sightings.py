"""The versions of one row that have been seen on each side, and whether they show that it was in flight."""

from dataclasses import dataclass, field


@dataclass
class Sightings:
    """The versions of one row that were seen on each side. It starts with the two versions that differed.

    The row has arrived once the target has *moved* to a version that the source has shown. If only the source moves,
    as when the target was read a moment later or the row is deleted again, both must agree and then stay so: a source
    that goes to and fro passes the value of a dead replica too.
    """

    source: bytes | None  # the latest
    first_target: bytes | None
    _sources: set[bytes | None] = field(default_factory=set)
    _targets: set[bytes | None] = field(default_factory=set)  # but the first
    _agreed_since: float | None = None
    _restless: bool = False
    arrived: bool = False

    def __post_init__(self) -> None:
        self._sources.add(self.source)

    @property
    def is_hot(self) -> bool:
        return len(self._sources) > 1

    def saw_source(self, version: bytes | None) -> None:
        """None stands for a repeated key, which agrees with nothing."""
        if version != self.source:
            self._restless |= self.source == self.first_target or self._agreed_since is not None
        self.source = version
        self._sources.add(version)
        self.arrived |= version is not None and version in self._targets

    def saw_target(self, version: bytes | None) -> None:
        if version is not None and (version != self.first_target or self._targets):
            self._targets.add(version)
            self.arrived |= version in self._sources

    def looked(self, moment: float, calm: float, *, agreeing: bool) -> None:
        """After a look at both sides. `calm` is how long they must have agreed, if the target has not moved."""
        if not agreeing:
            self._restless |= self._agreed_since is not None
            self._agreed_since = None
            return
        self._agreed_since = moment if self._agreed_since is None else self._agreed_since
        self.arrived |= bool(self._targets) or (not self._restless and moment - self._agreed_since >= calm)
