"""The daily and quarterly runs, for Airflow 3. The workers need tieout's package: pip install --no-deps tieout."""

import os
import shlex
from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG

from tieout.integrations.airflow import TieoutOperator

SUBMIT = os.environ.get("TIEOUT_SUBMIT")  # for Spark: /opt/tieout/spark-submit.sh
SPARK_OPTIONS = shlex.split(os.environ.get("TIEOUT_SPARK_OPTIONS", ""))  # on EMR: --master yarn --deploy-mode cluster
ON_SPARK = {"engine": "spark", "program": [SUBMIT, *SPARK_OPTIONS, "--"]} if SUBMIT else {}
TASK = {
    "control": os.environ.get("TIEOUT_CONTROL", "/opt/tieout/conf/controls/payouts.yaml"),
    "retries": 3,
    "retry_delay": timedelta(minutes=10),
    **ON_SPARK,
}
# No catch-up, or unpausing would start a run for every day since the start. `tieout status` shows a missed day.
SETTINGS = {"start_date": datetime(2026, 7, 2, tzinfo=UTC), "catchup": False, "max_active_runs": 1}
LAST_QUARTER = "{% set day = dag_run.run_after - macros.timedelta(days=1) %}{{ day.year }}Q{{ (day.month + 2) // 3 }}"

with DAG("tieout_daily", schedule="0 6 * * *", **SETTINGS):
    TieoutOperator(task_id="daily", **TASK)

# After the quarter's last day has closed, and after its daily run.
with DAG("tieout_quarterly", schedule="0 9 1 1,4,7,10 *", **SETTINGS):
    TieoutOperator(task_id="full", command="full", options=["--quarter", LAST_QUARTER], **TASK)
