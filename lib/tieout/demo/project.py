"""The demo's project: `init` on twelve tables, four days of runs with three faults, and the overview."""

import logging
import os
from datetime import timedelta
from functools import partial
from pathlib import Path

from tieout.demo import shop
from tieout.demo.outcome import ProjectOutcome
from tieout.demo.servers import Postgres
from tieout.model.calendar import Calendar
from tieout.model.period import Period, now
from tieout.model.verdict import EngineName, RunKind, Status
from tieout.onboarding.init_project import initialise_project
from tieout.project.members import read_project
from tieout.project.overview import overview_of
from tieout.project.page import overview_page, write_run_pages
from tieout.project.runs import ProjectRun
from tieout.run.request import Request

log = logging.getLogger(__name__)
_ROWS, _RUN_DAYS = 3500, 4
_FAULTS = {
    "CTL-PAYMENTS": "UPDATE analytics.payments SET amount = amount * 100 WHERE id > 3480",
    "CTL-REFUNDS": "DELETE FROM analytics.stg_shop__refunds WHERE id BETWEEN 2100 AND 2103",
    "CTL-STORES": "UPDATE analytics.dim_store SET name = upper(name) WHERE id = 7",
}


def run_project_demo(server: Postgres, folder: Path) -> ProjectOutcome:
    """Run a project in the payouts' databases, whose addresses are in the environment."""
    last, file, page = Calendar().last_closed_day(now()).first, folder / "tieout.yaml", folder / "overview.html"
    log.info("making %d more tables, and a project for them", len(shop.TABLES))
    shop.make(server, ("payments", "warehouse"), last, _ROWS)
    addresses = [os.environ["SOURCE_URL"], os.environ["TARGET_URL"]]
    initialise_project(file, addresses, ["shop", "analytics"], None, EngineName.EMBEDDED, now().date())
    server.sql("warehouse", ";".join(_FAULTS.values()))
    project, days = read_project(str(file)), Period.between(last - timedelta(days=_RUN_DAYS - 1), last, "UTC")
    ProjectRun(project, project.spark(), RunKind.DAILY, engine=EngineName.EMBEDDED).run(
        lambda runner: runner.each_day(Request(RunKind.DAILY, None), days)
    )
    overview = overview_of(project, now, shown_days=shop.DAYS, pages=partial(write_run_pages, page))
    page.write_text(overview_page(overview), encoding="utf-8")
    found = {each.control_id: each.status for each in overview.attention}
    right = found == dict.fromkeys(_FAULTS, "failed") and len(overview.controls) == len(shop.TABLES)
    return ProjectOutcome(
        status=Status.passing_if(right),
        file=str(file),
        overview=str(page),
        controls=len(overview.controls),
        failed=tuple(sorted(found)),
    )
