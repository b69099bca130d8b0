"""Reading sales with the command's flags, and following the advice of a refusal."""

import re
import shlex

from veilmine import InputError
from veilmine.cli.main import build_parser
from veilmine.cli.options import sales_file
from veilmine.parameters import in_flags


def read_with_flags(paths, flags=()):
    return sales_file(build_parser().parse_args(["mine", *map(str, paths), *flags])).read()


def advice_in(message):
    """The flags that the command prints for each choice, as a shell would split them."""
    return list(map(shlex.split, re.findall(r", add (--.*?)(?=; if |\.$)", in_flags(message))))


def readings(paths, flags=()):
    """The one reading, or else that of each choice. Advice that is refused in turn raises."""
    try:
        return [read_with_flags(paths, flags)]
    except InputError as error:
        if not (choices := advice_in(str(error))):
            raise
    return [read_with_flags(paths, [*flags, *choice]) for choice in choices]
