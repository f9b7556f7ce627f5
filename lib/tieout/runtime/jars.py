"""Which jars each Spark line needs, fetched once with the Ivy that Spark ships."""

import logging
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import quoteattr

from tieout.errors import RunError
from tieout.runtime.programs import cache_folder, java_home

log = logging.getLogger(__name__)

_DELTA_4 = (
    *(f"io.delta:delta-{part}:4.4.1" for part in ("storage", "kernel-api", "kernel-defaults", "kernel-unitycatalog")),
    *(f"io.unitycatalog:unitycatalog-{part}:0.6.0" for part in ("client", "hadoop")),
)
_DELTA = {
    "3.5": ("io.delta:delta-spark_2.12:3.3.3", "io.delta:delta-storage:3.3.3"),
    "4.0": ("io.delta:delta-spark_4.0_2.13:4.4.1", *_DELTA_4),
    "4.1": ("io.delta:delta-spark_4.1_2.13:4.4.1", *_DELTA_4),
}
_AWS_SDK = {
    "3.3.4": ("com.amazonaws:aws-java-sdk-bundle:1.12.262",),
    "3.4.1": ("software.amazon.awssdk:bundle:2.24.6",),
    "3.4.2": (
        "software.amazon.awssdk:bundle:2.29.52",
        "software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:1.2.1",
    ),
}
POSTGRESQL_JDBC = "org.postgresql:postgresql:42.7.15"
_EMR_DELTA = Path("/usr/share/aws/delta/lib")
_KAFKA_CONNECTOR = {"3.5": "3.5.10", "4.0": "4.0.5", "4.1": "4.1.4"}  # 4.1.1 cannot repeat an uncommitted batch


@dataclass(frozen=True)
class SparkInstall:
    """A Spark on this machine."""

    home: Path

    def _jar(self, pattern: str) -> re.Match[str]:
        for jar in (self.home / "jars").glob("*.jar"):
            if match := re.fullmatch(pattern, jar.name):
                return match
        raise RunError(f"{self.home} is not a Spark installation: set SPARK_HOME, or pip install 'tieout[local]'")

    @property
    def scala(self) -> str:
        return self._jar(r"spark-core_(\d+\.\d+)-.*")[1]

    @property
    def version(self) -> str:
        return self._jar(r"spark-core_[\d.]+-(\d+\.\d+\.\d+).*")[1]

    @property
    def line(self) -> str:
        """Return Spark's version without the patch level, such as 4.1."""
        return self.version.rpartition(".")[0]

    def own_jars(self) -> list[Path]:
        """Spark's jars, with slf4j's first, as its own launcher has them."""
        return sorted((self.home / "jars").glob("*.jar"), key=lambda jar: (not jar.name.startswith("slf4j-api"), jar))

    def delta_jars(self) -> Sequence[str | Path]:
        return self._own_delta() or _DELTA[self.line]

    def s3_jars(self) -> list[str]:
        if self._brings_s3():
            return []
        hadoop = self._jar(r"hadoop-client-api-([\d.]+)\.jar")[1]
        if hadoop not in _AWS_SDK:
            raise RunError(f"no S3 jars are known for Hadoop {hadoop}: put hadoop-aws into {self.home}/jars")
        return [f"org.apache.hadoop:hadoop-aws:{hadoop}", *_AWS_SDK[hadoop]]

    def kafka_jars(self) -> list[str]:
        parts = ("sql-kafka-0-10", "token-provider-kafka-0-10")
        own = [f"org.apache.spark:spark-{part}_{self.scala}:{_KAFKA_CONNECTOR[self.line]}" for part in parts]
        return [*own, "org.apache.kafka:kafka-clients:3.9.1", "org.apache.commons:commons-pool2:2.12.1"]

    def _brings_s3(self) -> bool:
        """Whether it is a vendor's build, such as EMR's, with its own S3 connector on the class path."""
        return any((self.home / "jars").glob("hadoop-aws-*")) or self._is_emr()

    def _is_emr(self) -> bool:
        return any((self.home / "jars").glob("spark-core_*-amzn-*"))

    def _own_delta(self) -> list[Path]:
        """EMR's own Delta jars. Its Spark differs from Apache's inside, and no others are built for it."""
        jars = [_EMR_DELTA / f"delta-{part}.jar" for part in ("spark", "storage")]
        return jars if self._is_emr() and all(jar.exists() for jar in jars) else []

    def jars(self, sets: Iterable["JarSet"]) -> list[Path]:
        """The files of these sets. Those that are not in the cache yet are fetched."""
        folder = Path(os.environ.get("TIEOUT_JARS") or cache_folder() / "jars").resolve()
        if self.line not in _DELTA:
            raise RunError(f"Spark {self.version} is not supported: use Spark {' or '.join(_DELTA)}")
        needed = [jar for each in sets for jar in each(self)]
        wanted = {name: folder / "{1}-{2}.jar".format(*name.split(":")) for name in needed if isinstance(name, str)}
        if not all(jar.exists() for jar in wanted.values()):
            from filelock import FileLock

            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".lock"):
                self.fetch([name for name, jar in wanted.items() if not jar.exists()], folder)
        return [*wanted.values(), *(jar for jar in needed if isinstance(jar, Path))]

    def fetch(self, coordinates: list[str], folder: Path, *, transitive: bool = False) -> None:
        if not coordinates:
            return
        log.info("fetching %s", ", ".join(coordinates))
        mirror = os.environ.get("TIEOUT_MAVEN_REPOSITORY")
        resolver = f'<ibiblio name="maven" m2compatible="true" {f"root={quoteattr(mirror)}" if mirror else ""}/>'
        dependencies = "".join(
            "<dependency org={} name={} rev={} ".format(*map(quoteattr, name.split(":")))
            + ('conf="default->default"/>' if transitive else 'transitive="false" conf="default->master"/>')
            for name in coordinates
        )
        # Ivy checks each file's SHA-1. The files move into place only when all are whole.
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            Path(scratch, "settings.xml").write_text(
                f'<ivysettings><settings defaultResolver="maven"/><resolvers>{resolver}</resolvers></ivysettings>'
            )
            Path(scratch, "ivy.xml").write_text(
                '<ivy-module version="2.0"><info organisation="tieout" module="jars"/>'
                f"<dependencies>{dependencies}</dependencies></ivy-module>"
            )
            ivy = self.home / "jars" / self._jar(r"ivy-.*")[0]
            options = ["-settings", "settings.xml", "-cache", "cache", "-warn"]
            retrieve = ["-retrieve", "out/[artifact]-[revision](-[classifier]).[ext]"]
            java = [
                str(java_home() / "bin" / "java"),
                "-XX:TieredStopAtLevel=1",
                "-cp",
                str(ivy),
                "org.apache.ivy.Main",
            ]
            done = subprocess.run(
                [*java, *options, *retrieve], cwd=scratch, capture_output=True, text=True, check=False
            )
            if done.returncode:
                missing = re.findall(r":: (\S+#\S+?):? ", done.stdout) or coordinates
                raise RunError(
                    f"could not fetch {', '.join(sorted(set(missing)))}: set TIEOUT_MAVEN_REPOSITORY to a mirror, "
                    "or TIEOUT_JARS to a folder made by `tieout jars`"
                )
            for jar in Path(scratch, "out").glob("*.jar"):
                jar.replace(folder / jar.name)


# The jars that one feature needs on a Spark: Maven coordinates, or files that it has already.
JarSet = Callable[[SparkInstall], Sequence[str | Path]]
