"""Runs that stop half way."""


def unsealed(monkeypatch, run):
    """Finishes every chunk, and then fails."""
    with monkeypatch.context() as patch:
        patch.setattr("tieout.tables.discrepancies.DiscrepancyTable.ensure", lambda *_: 1 / 0)
        run()
