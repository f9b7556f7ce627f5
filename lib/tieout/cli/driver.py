"""Runs a command as the driver of a YARN application, and sends spark-submit.sh its log, result and exit code."""

import io
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from typing import TYPE_CHECKING, TextIO

from tieout.cli.options import MEANINGS, Exit

if TYPE_CHECKING:
    from tieout.runtime.mailbox import Mailbox

_KEPT_WRITES = 2000  # of the log, while nobody fetches it


class _Copied(io.TextIOBase):
    """Writes to the container's own log, and keeps a copy."""

    def __init__(self, stream: TextIO, most: int | None = None) -> None:
        self._stream = stream
        self._kept: deque[str] = deque(maxlen=most)

    def write(self, text: str) -> int:
        self._kept.append(text)
        return self._stream.write(text)

    def flush(self) -> None:
        self._stream.flush()

    def take(self) -> bytes:
        return "".join(self._kept.popleft() for _ in range(len(self._kept))).encode(errors="replace")


def drive(run: Callable[[list[str]], int], arguments: list[str]) -> int:
    from tieout.runtime.mailbox import Mailbox
    from tieout.runtime.parcel import received
    from tieout.runtime.yarn import Application

    parcel = received()
    command = partial(run, parcel.arguments if parcel else arguments)
    os.environ.update(parcel.environment if parcel else {})
    application = Application()
    # Every driver of one application has one token, and so they give one verdict.
    os.environ["TIEOUT_ATTEMPT"] = os.environ.get("TIEOUT_ATTEMPT") or application.id
    if application.has_attempts_left:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # it is YARN's, and the next driver seals the run
    code = _answering(Mailbox(application.jvm, application.hadoop, parcel.mailbox), command) if parcel else command()
    application.finish(code, MEANINGS[Exit(code)])
    return code


def _answering(mailbox: "Mailbox", command: Callable[[], int]) -> int:
    from tieout.runtime import mailbox as mail

    if (earlier := mailbox.get(mail.EXIT)) is not None:  # the driver before this one had finished
        return int(earlier)
    result, log, done = _Copied(sys.stdout), _Copied(sys.stderr, _KEPT_WRITES), threading.Event()
    signal.signal(signal.SIGUSR1, signal.default_int_handler)
    courier = threading.Thread(target=_keep_in_touch, args=(mailbox, log, done), daemon=True)
    courier.start()
    with redirect_stdout(result), redirect_stderr(log):
        code = command()
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    done.set()
    courier.join()
    mailbox.put(mail.LAST_LOG, log.take())
    mailbox.put(mail.RESULT, result.take())
    mailbox.put(mail.EXIT, str(int(code)).encode())
    return code


def _keep_in_touch(mailbox: "Mailbox", log: _Copied, done: threading.Event) -> None:
    from tieout.runtime import mailbox as mail

    stopped = False
    while not done.wait(1):
        with suppress(Exception):  # a run does not fail because its progress cannot be shown
            if not stopped and mailbox.has(mail.STOP):
                stopped = True
                os.kill(os.getpid(), signal.SIGUSR1)
            if not mailbox.has(mail.LOG) and (lines := log.take()):
                mailbox.put(mail.LOG, lines)
