"""Any other database, through SQLAlchemy or JDBC."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from tieout.connectors.connector import Address, Connector, Opening, Proposal, require_driver
from tieout.connectors.sql.settings import SqlConfig
from tieout.connectors.urls import anchored, has_secret, product_name, require_file, split_password
from tieout.control.values import listed
from tieout.errors import ControlError, NeedsSparkError

if TYPE_CHECKING:
    from tieout.connectors.side import Side


class SqlConnector(Connector[SqlConfig]):
    name = "sql"
    settings = SqlConfig
    address_form = "a SQLAlchemy or JDBC URL"

    def open(self, settings: SqlConfig, opening: Opening) -> "Side":
        from tieout.connectors.copied.jdbc import JdbcDriver
        from tieout.connectors.copied.relation import copied_side
        from tieout.connectors.sql.products import JDBC_PROPERTIES, product_of

        if settings.url and (opening.duck or not settings.jdbc_url):
            require_driver("sqlalchemy", self.name)
            from tieout.connectors.sql.alchemy import AlchemyDriver

            return copied_side(settings, opening, AlchemyDriver(settings), settings.login_name)
        if opening.duck:
            raise NeedsSparkError(f"the {opening.role} has only a `jdbc_url`")
        assert settings.jdbc_url
        url = settings.jdbc_url.get_secret_value()
        require_file(url)
        if own := JDBC_PROPERTIES.get(product_name(url)):  # in the URL, since Spark lowers the case of properties
            url += ("&" if "?" in url else "?") + own
        login = {"user": settings.user, "password": settings.password and settings.password.get_secret_value()}
        properties = {name: value for name, value in login.items() if isinstance(value, str)}
        readers = (opening.sizes.sessions.get(opening.role) or settings.max_connections) - 1
        driver = JdbcDriver(
            product_of(url), settings.address, opening.spark, url, properties, readers, settings.statement_timeout
        )
        return copied_side(settings, opening, driver, settings.login_name)

    def jar_names(self, settings: Mapping[str, object]) -> set[str]:
        from tieout.connectors.sql.products import JDBC_JARS

        if "jars" in settings:
            return set(map(str, listed(settings["jars"])))  # type: ignore[call-overload]
        own = JDBC_JARS.get(product_name(os.path.expandvars(str(settings.get("jdbc_url")))))
        return {own} if own else set()

    def propose(self, address: Address) -> Proposal | None:
        """Accept any URL. This connector is asked last."""
        is_jdbc = address.text.startswith("jdbc:")
        if not is_jdbc and ("://" not in address.text or address.scheme in ("s3", "s3a", "http", "https", "file")):
            return None
        url, password = split_password(anchored(address.text, Path.cwd(), address.folder))
        if address.variable:
            url, password = address.variable, None
        elif has_secret(url):
            raise ControlError(
                f"--{address.role}: the URL holds a secret: export it as an environment variable, and give that"
            )
        return Proposal({"type": self.name, "jdbc_url" if is_jdbc else "url": url, "table": address.table}, password)
