"""The daily and quarterly runs, for Airflow 3. Exit 1 is retried; exits 2 and 3 never are."""

import os
import shlex
import subprocess
from datetime import UTC, datetime, timedelta

from airflow.sdk import dag, get_current_context, task

try:
    from airflow.sdk.exceptions import AirflowFailException
except ImportError:  # before Airflow 3.2
    from airflow.exceptions import AirflowFailException

SUBMIT = os.environ.get("TIEOUT_SUBMIT", "/opt/tieout/spark-submit.sh")
SPARK_OPTIONS = shlex.split(os.environ.get("TIEOUT_SPARK_OPTIONS", ""))  # on EMR: --master yarn --deploy-mode cluster
CONTROL = os.environ.get("TIEOUT_CONTROL", "/opt/tieout/conf/controls/payouts.yaml")
START = datetime(2026, 7, 1, tzinfo=UTC)
RETRIES = {"retries": 3, "retry_delay": timedelta(minutes=10)}
COULD_NOT_FINISH = 1


def tieout(command: str, *options: str) -> None:
    # Every try of one DAG run has one token, and so one verdict.
    token = get_current_context()["run_id"]
    submit = [SUBMIT, *SPARK_OPTIONS, "--"] if SPARK_OPTIONS else [SUBMIT]
    code = subprocess.run([*submit, command, CONTROL, *options, "--attempt", token], check=False).returncode
    if code == COULD_NOT_FINISH or code < 0:
        raise RuntimeError("tieout could not finish")
    if code:
        raise AirflowFailException(f"tieout exited {code}, which a retry would not change")


def yesterday() -> datetime:
    return get_current_context()["dag_run"].run_after - timedelta(days=1)


# No catch-up, or the first unpause would seal a run for every day since START. `tieout status` shows a missed day,
# and `tieout daily --from … --to …` fills it.
@dag(schedule="0 6 * * *", start_date=START, catchup=False, max_active_runs=1, default_args=RETRIES)
def tieout_daily() -> None:
    @task
    def daily() -> None:
        tieout("daily", "--date", f"{yesterday():%Y-%m-%d}")

    daily()


# After the quarter's last day has closed, and after its daily run.
@dag(
    schedule="0 9 1 1,4,7,10 *",
    start_date=START + timedelta(days=1),
    catchup=False,
    max_active_runs=1,
    default_args=RETRIES,
)
def tieout_quarterly() -> None:
    @task
    def full() -> None:
        last_day = yesterday()
        tieout("full", "--quarter", f"{last_day.year}Q{(last_day.month + 2) // 3}")

    full()


tieout_daily()
tieout_quarterly()
