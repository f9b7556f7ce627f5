"""The options for spark-submit: the caller's and the cluster's, joined with those that tieout needs."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import javaproperties

from tieout.runtime.jars import JarSet
from tieout.runtime.programs import java_home
from tieout.runtime.spark import JAVA_OPTIONS, STARTUP, find_spark, local_settings, spark_on_path

_ENVIRONMENT = "tieout-environment"
_SEPARATORS = {"jars": ",", "archives": ",", "extensions": ",", "extraJavaOptions": " ", "extraClassPath": os.pathsep}
_FLAGS = {
    "--master": "spark.master",
    "--deploy-mode": "spark.submit.deployMode",
    "--jars": "spark.jars",
    "--files": "spark.files",
    "--archives": "spark.archives",
}


class SparkOptions:
    def __init__(self, words: list[str]) -> None:
        self.spark = (None if os.environ.get("SPARK_HOME") else spark_on_path()) or find_spark()
        os.environ["SPARK_HOME"] = str(self.spark.home)
        self._words = words
        given = list(_pairs(words))
        folder = Path(os.environ.get("SPARK_CONF_DIR") or self.spark.home / "conf")
        from_environment = {"spark.master": "MASTER", "spark.submit.deployMode": "DEPLOY_MODE"}
        # In spark-submit's own order, from the weakest.
        self.settings = {
            name: os.environ[variable] for name, variable in from_environment.items() if variable in os.environ
        }
        self.settings |= _properties(Path(dict(given).get("--properties-file") or folder / "spark-defaults.conf"))
        self._typed = dict(value.partition("=")[::2] for flag, value in given if flag in ("--conf", "-c"))
        self._typed |= {_FLAGS[flag]: value for flag, value in given if flag in _FLAGS}
        self.settings |= self._typed
        self._theirs = dict(self.settings)

    @property
    def on_yarn(self) -> bool:
        return self.settings.get("spark.master") == "yarn"

    @property
    def cluster_mode(self) -> bool:
        return self.settings.get("spark.submit.deployMode") == "cluster"

    @cluster_mode.setter
    def cluster_mode(self, wanted: bool) -> None:
        self.settings["spark.submit.deployMode"] = "cluster" if wanted else "client"

    def join(self, name: str, *values: str) -> None:
        """Adds to a setting that is a list, ahead of what it has."""
        separator, held = _SEPARATORS.get(name.rpartition(".")[2], ","), self.settings.get(name, "")
        entries = held.split(",") if separator == "," else [held]
        self.settings[name] = separator.join(dict.fromkeys(filter(None, [*values, *entries])))

    def add_what_tieout_needs(self, jars: Sequence[JarSet]) -> None:
        """Adds tieout's settings. They beat the cluster's defaults, and yield to the command line. Lists are joined."""
        if "spark.master" in self.settings:
            needed = self._for_a_cluster(jars)
        else:  # the archive would put Spark's jars before the caller's own
            needed = local_settings(jars, archive="spark.driver.extraClassPath" not in self.settings)
        for name, value in needed.items():
            if name.rpartition(".")[2] in _SEPARATORS:
                self.join(name, value)
            elif name not in self._typed:
                self.settings[name] = value

    def _for_a_cluster(self, jars: Sequence[JarSet]) -> dict[str, str]:
        if not shutil.which("java") and "JAVA_HOME" not in os.environ:
            os.environ["JAVA_HOME"] = str(java_home())
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        needed = STARTUP | {"spark.jars": ",".join(map(str, self.spark.jars(jars)))}
        needed |= {f"spark.{role}.extraJavaOptions": JAVA_OPTIONS for role in ("driver", "executor")}
        if archive := os.environ.get("TIEOUT_ENVIRONMENT"):
            needed["spark.archives"] = f"{Path(archive).resolve()}#{_ENVIRONMENT}"
            needed["spark.pyspark.python"] = f"./{_ENVIRONMENT}/bin/python"
        return needed

    def command_line(self, job: str, arguments: list[str]) -> list[str]:
        """What tieout changed comes last, and as a flag where there is one, so that it wins."""
        flags = {name: flag for flag, name in _FLAGS.items()}
        changed = {name: value for name, value in self.settings.items() if self._theirs.get(name) != value}
        ours = [
            (flags[name], value) if name in flags else ("--conf", f"{name}={value}") for name, value in changed.items()
        ]
        program = self.spark.home / "bin" / "spark-submit"
        return [str(program), *self._words, *(word for pair in ours for word in pair), job, *arguments]


def _pairs(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each option with its value, written as `--name value` or as `--name=value`."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, joined, value = word.partition("=")
        if word.startswith("-"):
            yield flag, value if joined else following


def _properties(file: Path) -> dict[str, str]:
    settings = javaproperties.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}
    return {name: value.strip() for name, value in settings.items() if name.startswith("spark.")}
