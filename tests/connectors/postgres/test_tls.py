"""Both of PostgreSQL's drivers follow the control's TLS settings."""

import pytest
import trustme

from support import databases
from support.lab import Lab


@pytest.fixture
def secured(tmp_path, capsys):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with databases.serving() as server:
        databases.require_tls(server, authority)
        yield Lab(server, tmp_path, capsys)


def test_a_run_checks_the_servers_certificate(secured, engine):
    lab, tls = secured, {"sslmode": "verify-full", "sslrootcert": "ca.pem"}
    lab.control(*(tables.select("SELECT 1 AS id") | tls for tables in (lab.source, lab.target)))
    assert lab("full", "--strategy", "rows", expect=0)["rows_fetched"] == 2
    trustme.CA().cert_pem.write_to_path(lab.folder / "ca.pem")
    assert "certificate verify failed" in lab("full", expect=1)["error"]
    lab.change(source=lab.settings["source"] | {"sslmode": "disable"})
    assert "no encryption" in lab("full", expect=1)["error"]
