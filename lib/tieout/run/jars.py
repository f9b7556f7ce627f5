"""Which jars a control needs."""

import os
from collections.abc import Collection, Mapping

from tieout.connectors.connector import Connector
from tieout.connectors.registry import CONNECTORS, connector_of
from tieout.model.plan import ROLES
from tieout.runtime.jars import JarSet, SparkInstall

# By the names that `tieout jars --with` takes.
JAR_SETS: dict[str, JarSet] = {
    "delta": SparkInstall.delta_jars,
    **{connector.name: connector.jars for connector in CONNECTORS if type(connector).jars is not Connector.jars},
    "s3": SparkInstall.s3_jars,
    "kafka": SparkInstall.kafka_jars,
}


def jar_sets(names: Collection[str]) -> list[JarSet]:
    """A name with colons is a jar's own Maven coordinates."""
    own = sorted(name for name in names if ":" in name)
    return [*(jars for name, jars in JAR_SETS.items() if name in names), *([lambda _: own] if own else [])]


def jar_names(settings: Mapping[str, object]) -> set[str]:
    """The sets that a run needs. The settings may be as written, so that a launcher needs no secret to tell."""

    def setting(section: str, name: str) -> str:
        values = settings.get(section)
        return os.path.expandvars(str(values.get(name))) if isinstance(values, dict) else ""

    places = [*(setting(role, "path") for role in ROLES), setting("output", "delta"), setting("stream", "checkpoint")]
    on_s3 = any(place.startswith(("s3://", "s3a://")) for place in places)
    sides = [side for role in ROLES if isinstance(side := settings.get(role), dict)]
    own = (connector.jar_names(side) for side in sides if (connector := connector_of(side)))
    return {"delta", *(["s3"] if on_s3 else [])}.union(*own)
