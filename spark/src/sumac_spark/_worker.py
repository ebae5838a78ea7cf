"""Cuts what a reused Python worker does between tasks, which can take longer than aggregating a partition."""

import functools
import gc
import sys
from pathlib import Path
from zipimport import zipimporter

from pyspark import SparkFiles


def prepare_for_reuse() -> None:
    """Is called as a task ends, when all that it needs has been imported."""
    _forget_importers(Path(SparkFiles.getRootDirectory()))
    _freeze_heap()


def _forget_importers(added: Path) -> None:
    """Drops the cached importers of archives, except those of the files that jobs have added, which may change.

    A worker invalidates its import caches before each task. Up to Python 3.12 every importer then reads its
    archive's directory again, and there is one for each package in pyspark.zip and one for Spark's jar.
    Python makes an importer again when it needs one, from the directory that it has already read.
    """
    for entry, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter) and not Path(importer.archive).is_relative_to(added):
            del sys.path_importer_cache[entry]


@functools.cache
def _freeze_heap() -> None:
    """Keeps the modules loaded so far out of the full collection that follows each task.

    A frozen cycle is never freed, so this happens once in a process.
    """
    gc.collect()
    gc.freeze()
