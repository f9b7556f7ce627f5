"""The stream's demo: plants three kinds of drift among wallets that keep changing, and stops when it has them."""

import logging
import os
from pathlib import Path

from tieout.audit.run_pages import RunPages
from tieout.audit.verify import verify_control
from tieout.demo import wallets
from tieout.demo.batch import prepare
from tieout.demo.outcome import DemoOutcome
from tieout.model.verdict import Status, Validity
from tieout.run.loading import load_control, spark_for
from tieout.runtime.evidence import open_evidence
from tieout.stream.follower import Stream
from tieout.stream.result import StreamResult

log = logging.getLogger(__name__)
_GIVE_UP_SECONDS = 240


def run_stream_demo(folder: Path) -> DemoOutcome[StreamResult]:
    path = prepare(folder, wallets.CONTROL.format(trigger=5, grace=15, sweep=20))
    log.info("starting a throwaway PostgreSQL, Kafka and Debezium")
    with wallets.pipeline(wallets=2000, per_second=100, lag_seconds=3) as running:
        os.environ.update(running.environment)
        control = load_control(str(path))
        spark = spark_for(control, kafka=True)
        spark.start(running.wallets)
        stream = Stream(control, spark)
        faults = {"7": running.lose_an_event, "8": running.load_a_wrong_balance, "9": running.bypass_kafka}
        waiting = dict(faults)

        def done() -> bool:
            while waiting:
                driver, plant = waiting.popitem()
                log.info("planting a fault for driver %s: %s", driver, plant.__name__.replace("_", " "))
                plant(int(driver))
            return stream.counts["keys_drifted"] >= len(faults) or stream.seconds > _GIVE_UP_SECONDS

        result = stream.run(done)
    verification = verify_control(control, None, delta=True).result()
    report = folder / "report.html"
    if result.episodes:
        evidence = open_evidence(control)
        page = RunPages(control, evidence).page(result.episodes[0].run_id)
        report.write_text(page, encoding="utf-8")
    exact = sorted(str(episode.key) for episode in result.episodes) == list(faults)
    return DemoOutcome[StreamResult](
        status=Status.passing_if(exact and verification.status is Validity.VALID),
        planted=len(faults),
        found=len(result.episodes),
        control=str(path),
        report=str(report),
        run=result,
        verification=verification,
    )
