"""The errors tieout raises, split by who must act."""


class TieoutError(Exception):
    """The root of every error that tieout raises on purpose."""


class ControlError(TieoutError):
    """The control or the command is wrong. Its author must mend it; a retry will not help."""


class RunError(TieoutError):
    """The work could not be finished. It says nothing about the data, and may be retried."""


class InterruptedReadError(RunError):
    """A side's pin ended early, for a reason that pinning it again is likely to mend."""


class NewerFormatError(RunError):
    """A later release of tieout wrote what was to be read."""


class EvidenceError(TieoutError):
    """Stored evidence is not what was sealed."""
