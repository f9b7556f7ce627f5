"""How long work tells its caller where it stands."""

from contextvars import ContextVar

WORKING_ON: ContextVar[str | None] = ContextVar("working_on", default=None)  # the control, where several run at once


class Progress:
    """This one shows nothing. The command line has subclasses that draw a bar or write log lines."""

    def start(self, label: str, total_rows: int) -> None:
        """A stretch of work over about `total_rows` rows begins."""

    def reach(self, rows: int) -> None:
        """This many rows of it are done."""

    def finish(self) -> None:
        """End the display, whether or not the work was finished."""
