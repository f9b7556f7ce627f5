"""How long `tieout verify` takes over seven years of daily runs in a folder.

One failing day is run for real. The others are its records, files and manifest, sealed again under their own ids.
"""

import json
import os
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

from cryptography.hazmat.primitives import serialization as keys
from cryptography.hazmat.primitives.asymmetric import ec

from tieout.demo import payouts
from tieout.run.loading import load_policy, open_vault

DAYS = 7 * 365 + 2
_OWN = ("signature", "run_id", "reconciliation_run_id")


def run(scratch: Path, scale: float) -> None:
    tieout, folder = [sys.executable, "-m", "tieout"], scratch / "evidence"
    demo = json.loads(subprocess.check_output([*tieout, "demo", "--rows", "1000", "--out", folder, "--json"]))
    original = open_vault(load_policy(demo["control"]))
    sealed = original.run(demo["run"]["run_id"])
    files = {
        pointer["path"].split("/", 2)[2]: original.store.read(pointer["path"]) for pointer in sealed.manifest["files"]
    }
    manifest, *records = (
        {k: v for k, v in each.items() if k not in _OWN} for each in (sealed.manifest, *sealed.records)
    )

    form = keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption()
    os.environ["BENCHMARK_KEY"] = ec.generate_private_key(ec.SECP256R1()).private_bytes(*form).decode()
    control = folder / "years.yaml"
    signing = {"algorithm": "ECDSA-P256", "key_id": "years", "key": "${BENCHMARK_KEY}"}
    control.write_text(
        json.dumps({"control_id": "YEARS", "output": {"delta": "none", "evidence": "years"}, "signing": signing})
    )
    vault = open_vault(load_policy(str(control)))
    for day in (payouts.DAY - timedelta(days=n) for n in reversed(range(int(DAYS * scale)))):
        run_id, period = f"RECON-{day:%Y%m%d}-001", {"period": day.isoformat()}
        claim = {"type": "claim", "attempt": None, "control_id": "YEARS", "run_id": run_id}
        vault.attach(run_id, "claim.json", vault.signer.sign(claim))
        pointers = [vault.attach(run_id, name, content) for name, content in files.items()]
        vault.seal(run_id, [record | period for record in records], manifest | period | {"files": pointers})

    started = time.monotonic()
    result = json.loads(subprocess.check_output([*tieout, "verify", control, "--no-delta", "--json"]))
    seconds = time.monotonic() - started
    print(
        f"verify: {result['runs']:,} runs and {result['objects']:,} objects are {result['status']}, in {seconds:.1f} s"
    )
