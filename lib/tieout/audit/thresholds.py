"""How much room each threshold leaves over what really happens. One that nothing comes near checks little."""

from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, Context, Decimal
from typing import NamedTuple

from tieout.control.control import Policy, Thresholds
from tieout.errors import ControlError
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.check import Check
from tieout.evidence.records.follow_up import Headroom, ThresholdDecision
from tieout.evidence.writer import EvidenceWriter
from tieout.history.signoffs import SignedDecision, threshold_decisions
from tieout.model.numbers import plain
from tieout.model.record import Record
from tieout.model.verdict import Metric, Status

FEWEST_RUNS = 5
_ONE_DIGIT_UP = Context(prec=1, rounding=ROUND_CEILING)


class _Governed(NamedTuple):
    """The checks that a threshold governs, the figure that it limits, and its unit."""

    metrics: tuple[Metric, ...]
    figure: Callable[[Check], str | None]
    unit: str


_THRESHOLDS = {
    "count": _Governed((Metric.COUNT,), lambda check: check.unexplained_delta, ""),
    "sum": _Governed((Metric.SUM, Metric.SEGMENT_SUM), lambda check: check.unexplained_pct, "%"),
    "rows": _Governed((Metric.ROWS,), lambda check: check.delta_abs, ""),
    "distribution": _Governed((Metric.DISTRIBUTION,), lambda check: check.delta_pct, "%"),
}


class Review(Record):
    runs: int
    failures: int
    suspect: bool  # none of enough runs has failed
    thresholds: tuple[Headroom, ...]
    decisions: tuple[SignedDecision, ...]


def review(policy: Policy, evidence: EvidenceReader, trailing: int) -> Review:
    """Looks at the latest `trailing` complete runs."""
    runs = [run for run in evidence.entries.runs if run.is_final][-trailing:]
    checks = [check for run in runs for check in evidence.run(run.run_id).checks]
    failures, enough = sum(run.status is Status.FAIL for run in runs), len(runs) >= FEWEST_RUNS
    return Review(
        runs=len(runs),
        failures=failures,
        suspect=enough and not failures,
        thresholds=tuple(_headroom(name, policy.thresholds, checks, suggest=enough) for name in _THRESHOLDS),
        decisions=threshold_decisions(evidence.entries),
    )


def decide(policy: Policy, evidence: EvidenceWriter, trailing: int, decision: str, reason: str) -> None:
    """Seals a decision such as `sum=0.005%` or `sum=keep`. The control file stays its author's to change."""
    name, _, value = decision.partition("=")
    if name not in _THRESHOLDS or not value:
        raise ControlError(f"--decide: write NAME=VALUE or NAME=keep, where NAME is one of {', '.join(_THRESHOLDS)}")
    if value != "keep":
        try:
            Thresholds.model_validate({name: value})
        except ValueError:
            raise ControlError(f"--decide: {value!r} is not a value for {name}: write it as in the control") from None
    seen = next(row for row in review(policy, evidence, trailing).thresholds if row.threshold == name)
    evidence.append(ThresholdDecision.of(seen, decision=value, reason=reason))


def _headroom(name: str, thresholds: Thresholds, checks: Sequence[Check], *, suggest: bool) -> Headroom:
    metrics, figure, unit = _THRESHOLDS[name]
    own = [check for check in checks if check.metric_type in metrics]
    usual = [Decimal(text).copy_abs() for check in own if check.status is Status.PASS and (text := figure(check))]
    limit, worst = Decimal(getattr(thresholds, name)), max(usual, default=None)
    # Twice the worst that passed leaves room for ordinary noise.
    tighter = _ONE_DIGIT_UP.multiply(worst, 2) if suggest and worst is not None else None
    return Headroom(
        threshold=name,
        limit=plain(limit) + unit,
        worst_passing=None if worst is None else plain(Context(prec=4).plus(worst)) + unit,
        headroom=None if worst is None or not limit else f"{(limit - worst) / limit:.1%}",
        breaches=sum(check.status is not Status.PASS for check in own),
        suggested=plain(tighter) + unit if tighter is not None and tighter < limit else None,
    )
