"""The driver's dealings with YARN in cluster mode, where it is the child of Spark's ApplicationMaster."""

import logging
import os
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from tieout.errors import ControlError
from tieout.runtime.parcel import received

log = logging.getLogger(__name__)
_MASTER = "org.apache.spark.deploy.yarn.ApplicationMaster"


def is_driver() -> bool:
    return all(name in os.environ for name in ("CONTAINER_ID", "SPARK_YARN_STAGING_DIR", "PYSPARK_GATEWAY_PORT"))


class Application:
    """Starts Spark at once, needed or not: YARN ends a driver that has no SparkContext after 100 seconds, and
    fails one that finishes without."""

    current: ClassVar["Application | None"] = None

    def __init__(self) -> None:
        from pyspark.sql import SparkSession

        self._context: Any = SparkSession.builder.getOrCreate().sparkContext
        self.jvm: Any = self._context._jvm
        self.hadoop: Any = self._context._jsc.hadoopConfiguration()
        self.id: str = self._context.applicationId
        allowed = self.hadoop.getInt("yarn.resourcemanager.am.max-attempts", 2)
        attempts = min(allowed, int(self._context.getConf().get("spark.yarn.maxAppAttempts", str(allowed))))
        self.has_attempts_left = int(os.environ["CONTAINER_ID"].split("_")[-2]) < attempts
        Application.current = self
        threading.Thread(target=_end_with, args=(os.getppid(),), name="tieout-orphan", daemon=True).start()

    @property
    def is_going_down(self) -> bool:
        try:
            hooks = self.jvm.org.apache.spark.util.ShutdownHookManager
            return bool(self._context._jsc.sc().isStopped() or hooks.inShutdown())
        except Exception:
            return True

    def finish(self, code: int, meaning: str) -> None:
        """Spark tells YARN of a failure only at the last attempt, so that YARN runs the job again. An exit code
        that tieout chose is no crash, and so tieout tells YARN itself. The application still shows as failed."""
        try:
            self._context.stop()
            if code:
                companion = self.jvm.java.lang.Class.forName(f"{_MASTER}$")
                field = next(field for field in companion.getDeclaredFields() if field.getType().getName() == _MASTER)
                field.setAccessible(True)
                failed = self.jvm.org.apache.hadoop.yarn.api.records.FinalApplicationStatus.FAILED
                field.get(companion.getField("MODULE$").get(None)).unregister(
                    failed, f"tieout exited {code}: {meaning}"
                )
        except Exception as error:
            log.warning("YARN may start this job again, which repeats a sealed verdict: %s", type(error).__name__)


def _end_with(parent: int) -> None:
    """Ends the process once its ApplicationMaster is gone. YARN may overlook it, and it would go on reading."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def leave_to_the_next_driver() -> None:
    """Ends the process if its driver is dying and YARN will start another, which seals the one run."""
    application = Application.current
    if application and application.has_attempts_left and application.is_going_down:
        os._exit(1)


def refuse_passing_folders(folders: Mapping[str, str]) -> None:
    """`folders` are the local places of a control's output, by setting. A driver's own disk would lose them."""
    if not is_driver():
        return
    markers = parcel.markers if (parcel := received()) else {}
    own = [Path(name).resolve() for name in os.environ.get("LOCAL_DIRS", ".").split(",")]
    for setting, folder in folders.items():
        unshared = setting in markers and not Path(markers[setting]).exists()
        if unshared or any(map(Path(folder).is_relative_to, own)):
            raise ControlError(
                f"{setting}: {folder} would be on the disk of whichever node runs the driver, and lost with it: "
                "give s3://…, or the full path of a folder that every node shares"
            )
