"""The errors tieout raises, split by who must act."""


class TieoutError(Exception):
    """The root of every error that tieout raises on purpose."""


class ControlError(TieoutError):
    """The control or the command is wrong. Its author must fix it; a retry will not help."""


class RunError(TieoutError):
    """The work could not be finished. It says nothing about the data, and may be retried."""


class InterruptedReadError(RunError):
    """A side's pin ended early, for a reason that pinning it again is likely to fix."""


class MiscountError(RunError):
    """A side gave more or fewer rows than it counts."""


class ClockError(RunError):
    """This machine's clock is wrong. Nothing is sealed, since every record would carry the wrong time."""


class NewerFormatError(RunError):
    """A later release of tieout wrote what was to be read."""


class EvidenceError(TieoutError):
    """Stored evidence is not what was sealed."""


class NeedsSparkError(ControlError):
    """The embedded engine cannot read a side just as Spark does."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"{reason}, so only Spark can read it: give `--engine spark`, after pip install 'tieout[local]' if need be"
        )
        self.reason = reason


class CutReadError(RunError):
    """A session ended in mid-read. Its snapshot may still be there for another."""
