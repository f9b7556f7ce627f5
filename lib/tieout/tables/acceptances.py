"""Names a difference, since that is what someone accepts, and not whatever its key may show later."""

from tieout.evidence import canonical
from tieout.model.discrepancy import Class, Discrepancy


def difference_digest(row: Discrepancy) -> str:
    """A row's own digest has a new salt in each run. So a run that finds an accepted difference again seals the
    earlier name as `same_as`. A row with no digest is sealed with all its cells, and those give the name."""
    if digest := row.same_as or row.cells_sha256:
        return digest.hex()
    named = {"class_", "source_row", "target_row", "source_count", "target_count"}
    return canonical.digest(row.model_dump(mode="json", by_alias=True, include=named))


def is_same_difference(new: Discrepancy, old: Discrepancy) -> bool:
    """Where both sides have a row, one run may have kept cells that agree and the other not. Those do not count."""
    facts = {(row.class_, row.source_count, row.target_count, row.differing_columns) for row in (new, old)}
    if new.class_ is Class.DUPLICATE_KEY and new.amount_delta != old.amount_delta:  # only its first row has cells
        return False
    is_trimmed = new.class_ is Class.VALUE_MISMATCH and new.source_row and new.target_row
    for ours, theirs in ((new.source_row or {}, old.source_row or {}), (new.target_row or {}, old.target_row or {})):
        names = {*new.differing_columns, *(ours.keys() & theirs.keys())} if is_trimmed else {*ours, *theirs}
        if any((name in ours, ours.get(name)) != (name in theirs, theirs.get(name)) for name in names):
            return False
    return len(facts) == 1
