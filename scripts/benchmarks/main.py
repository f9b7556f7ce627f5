"""Times tieout on this machine, beside its peers, and checks that each tool found exactly the planted faults."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import batch
import files
import mysql_peer
import summary

import evidence
import history
import matching
import project
import stream

PARTS = {
    "shapes": partial(batch.run, batch.shapes, 10_000_000),
    "columns": partial(batch.run, batch.many_columns, 700),
    "start": partial(batch.run, batch.starting, 0),
    "snowflake": partial(batch.run, batch.against_snowflake, 10_000_000),
    "fingerprints": partial(batch.run, batch.where_fingerprints_win, 2_000_000),
    "memory": partial(batch.run, batch.in_two_gigabytes, 200_000),
    "peers": partial(batch.run, batch.against_peers, 10_000_000),
    "mysql": partial(batch.run, mysql_peer.against_reladiff, 10_000_000),
    "quarter": partial(batch.run, batch.quarter, 110_000_000),
    "drifted-quarter": partial(batch.run, batch.drifted_quarter, 110_000_000),
    "csv": files.run,
    "matching": matching.run,
    "summary": partial(batch.run, summary.against_a_keyed_day, 4_800_000),
    "project": project.run,
    "evidence": evidence.run,
    "history": history.run,
    "stream": stream.run,
}
REPEATED = ("shapes", "columns", "start", "summary")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=PARTS, action="append", help="run just this part; may be repeated")
parser.add_argument("--scale", type=float, default=1, help="multiply the sizes, for a quick look")
parser.add_argument("--tries", type=int, default=3, help=f"how often each tool runs in {', '.join(REPEATED)}")
arguments = parser.parse_args()
for name in arguments.only or PARTS:
    print(f"\n## {name}\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="tieout-benchmark-") as scratch:
        PARTS[name](Path(scratch), arguments.scale, **({"tries": arguments.tries} if name in REPEATED else {}))
