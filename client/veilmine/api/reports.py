"""Saving the web page on any result."""

from veilmine.report import pages
from veilmine_common.files import PathLike


def save_report(result: object, path: PathLike) -> None:
    """Write the page that `--report` would, as a private file.

    It takes what `mine`, `compare`, `hide`, `anonymize`, `mine_conversations` or
    `measure_anonymity` returned.
    """
    pages.import_all()
    pages.page_of(result).save(path, inputs=getattr(result, "inputs", ()))
