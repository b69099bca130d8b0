"""Finding pyspark and Java, or saying what to install."""

import os
import re
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

from veilmine_common.errors import InputError

_OLDEST_JAVA = 17
_INSTALL_JAVA = (
    f"Install Java {_OLDEST_JAVA} (on Debian: apt install openjdk-{_OLDEST_JAVA}-jre-headless), "
    "or point JAVA_HOME at it."
)


def spark_home() -> Path:
    """pyspark's own folder, once it is known that a Java is there to run it."""
    package = find_spec("pyspark")
    if package is None or package.origin is None:
        raise InputError(
            f"Spark needs pyspark and Java {_OLDEST_JAVA}. Run: pip install 'veilmine[spark]'"
        )
    _require_java()
    return Path(package.origin).parent


def _require_java() -> None:
    # The order in which Spark's own scripts look.
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(home, "bin/java") if home else "java")
    if java is None:
        raise InputError(f"Spark needs Java, and none was found. {_INSTALL_JAVA}")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', banner)
    if version and int(version[1]) < _OLDEST_JAVA:
        raise InputError(f"Spark does not run on Java {version[1]}. {_INSTALL_JAVA}")
