"""How long `tieout verify` takes over seven years of daily runs in a folder.

One failing day is run for real. The others are its records, files and manifest, sealed again under their own ids.
"""

import json
import os
import subprocess
import sys
import time
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from cryptography.hazmat.primitives import serialization as keys
from cryptography.hazmat.primitives.asymmetric import ec

from tieout.demo import payouts
from tieout.evidence.records.check import Check
from tieout.evidence.records.run import Context, Header, Outcome
from tieout.run.loading import load_policy
from tieout.runtime.evidence import open_evidence

DAYS = 7 * 365 + 2


def only(part, record):
    return part(**{name: getattr(record, name) for name in part.model_fields})


def run(scratch: Path, scale: float) -> None:
    tieout, folder = [sys.executable, "-m", "tieout"], scratch / "evidence"
    demo = json.loads(subprocess.check_output([*tieout, "demo", "--rows", "1000", "--out", folder, "--json"]))
    original = open_evidence(load_policy(demo["control"]))
    sealed = original.run(demo["run"]["run_id"])
    files = {pointer.path.split("/", 2)[2]: original.store.read(pointer.path) for pointer in sealed.manifest.files}
    context, header, outcome = (only(part, sealed.manifest) for part in (Context, Header, Outcome))
    checks = [only(Check, check) for check in sealed.checks]

    form = keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption()
    os.environ["BENCHMARK_KEY"] = ec.generate_private_key(ec.SECP256R1()).private_bytes(*form).decode()
    control = folder / "years.yaml"
    signing = {"algorithm": "ECDSA-P256", "key_id": "years", "key": "${BENCHMARK_KEY}"}
    control.write_text(
        json.dumps({"control_id": "YEARS", "output": {"delta": "none", "evidence": "years"}, "signing": signing})
    )
    evidence = open_evidence(load_policy(str(control)))
    for day in (payouts.DAY - timedelta(days=n) for n in reversed(range(int(DAYS * scale)))):
        evidence.clock = partial(datetime.fromisoformat, f"{day + timedelta(days=1)}T06:00Z")
        run_id = evidence.claim(None)
        pointers = [evidence.attach(run_id, name, content) for name, content in files.items()]
        evidence.seal(run_id, Context.of(context, period=str(day)), checks, Header.of(header, files=pointers), outcome)

    started = time.monotonic()
    result = json.loads(subprocess.check_output([*tieout, "verify", control, "--no-delta", "--json"]))
    seconds = time.monotonic() - started
    print(
        f"verify: {result['runs']:,} runs and {result['objects']:,} objects are {result['status']}, in {seconds:.1f} s"
    )
