"""How much room each threshold leaves over what really happens. One that nothing comes near checks little."""

from decimal import ROUND_CEILING, Context, Decimal

from tieout.control.control import Policy
from tieout.errors import ControlError
from tieout.evidence.vault import Library, Vault
from tieout.history.status import is_final
from tieout.model.formats import Document
from tieout.model.numbers import plain

FEWEST_RUNS = 5
_ONE_DIGIT_UP = Context(prec=1, rounding=ROUND_CEILING)
# Each threshold: the checks that it governs, the field that it limits, and its unit.
_THRESHOLDS = {
    "count": (("count_match",), "unexplained_delta", ""),
    "sum": (("sum_match", "segment_sum_match"), "unexplained_pct", "%"),
    "rows": (("hash_match",), "delta_abs", ""),
    "distribution": (("distribution_match",), "delta_pct", "%"),
}


def review(policy: Policy, library: Library, trailing: int) -> Document:
    runs = [run for run in library.runs() if is_final(run)][-trailing:]
    records = [record for run in runs for record in library.run(run["run_id"]).records]
    failures = sum(run["status"] == "fail" for run in runs)
    rows = []
    for name, (metrics, field, unit) in _THRESHOLDS.items():
        own = [record for record in records if record["metric_type"] in metrics]
        usual = [
            Decimal(record[field]).copy_abs() for record in own if record["status"] == "pass" and record.get(field)
        ]
        limit, worst = Decimal(getattr(policy.thresholds, name)), max(usual, default=None)
        # Twice the worst that passed leaves room for ordinary noise.
        tighter = None if worst is None or len(runs) < FEWEST_RUNS else _ONE_DIGIT_UP.multiply(worst, 2)
        rows.append(
            {
                "threshold": name,
                "limit": plain(limit) + unit,
                "worst_passing": None if worst is None else plain(Context(prec=4).plus(worst)) + unit,
                "headroom": None if worst is None or not limit else f"{(limit - worst) / limit:.1%}",
                "breaches": sum(record["status"] != "pass" for record in own),
                "suggested": plain(tighter) + unit if tighter is not None and tighter < limit else None,
            }
        )
    decisions = [
        e["body"] | {"signed_by": e["signed_by"], "timestamp": e["timestamp"]}
        for e in library.chain.of_kind("threshold_decision")
    ]
    return {
        "runs": len(runs),
        "failures": failures,
        "suspect": len(runs) >= FEWEST_RUNS and not failures,
        "thresholds": rows,
        "decisions": decisions,
    }


def decide(policy: Policy, vault: Vault, trailing: int, decision: str, reason: str) -> None:
    """`decision` is `sum=0.005%` or `sum=keep`. The control file stays its author's to change."""
    name, _, value = decision.partition("=")
    if name not in _THRESHOLDS or not value:
        raise ControlError(f"--decide: write NAME=VALUE or NAME=keep, where NAME is one of {', '.join(_THRESHOLDS)}")
    if value != "keep":
        try:
            type(policy.thresholds).model_validate({name: value})
        except ValueError:
            raise ControlError(f"--decide: {value!r} is no value for {name}: write it as in the control") from None
    seen = next(row for row in review(policy, vault, trailing)["thresholds"] if row["threshold"] == name)
    vault.note("threshold_decision", seen | {"decision": value, "reason": reason})
