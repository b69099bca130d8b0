"""What pyspark keeps for the whole process: its one driver, and its logging."""

import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from veilmine_common.errors import InputError

_in_use = threading.Lock()


@contextmanager
def only_driver() -> Iterator[None]:
    """Held for a driver's life. Afterwards pyspark is ready for another."""
    pyspark = sys.modules.get("pyspark")
    if _in_use.locked() or (pyspark and pyspark.SparkContext._gateway):
        raise InputError(
            "This process already has a Spark driver, and pyspark allows only one. "
            "Run Veilmine in a process of its own."
        )
    with _in_use:
        _silence_python_side()
        try:
            yield
        finally:
            _forget_driver()


def _silence_python_side() -> None:
    logging.getLogger("py4j").setLevel(logging.CRITICAL)
    # py4j reports a lost connection on the root logger too, and then raises it anyway.
    logging.getLogger().addFilter(_is_not_from_py4j)
    warnings.filterwarnings("ignore", module=r"pyspark\.")


def _is_not_from_py4j(record: logging.LogRecord) -> bool:
    return f"{os.sep}py4j{os.sep}" not in record.pathname


def _forget_driver() -> None:
    """pyspark keeps its JVM in class attributes, and has no public way to take another."""
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    if context := SparkContext._active_spark_context:
        context._jsc = None
        context.stop()
    if SparkContext._gateway:
        SparkContext._gateway.close()
    SparkContext._gateway = SparkContext._jvm = None
    SparkSession._instantiatedSession = SparkSession._activeSession = None
