"""Whether a call in a table succeeded."""

import re
from functools import cache
from http import HTTPStatus

from veilmine.io.column import Column
from veilmine.io.header import column_key
from veilmine_common.ragged import Mask

_SUCCESSES = "ok success successful succeeded true yes unset done completed passed"
_FAILURES = "error err fail failed failure false no timeout timedout denied refused rejected"
_HTTP = re.compile(r"(?:http ?)?([1-5])(?:\d\d|xx)\b", re.IGNORECASE)


def outcomes(status: Column, title: str) -> tuple[Mask, Mask]:
    """The calls that failed, and those whose status says neither. An empty one is a success."""
    if column_key(title) in ("success", "ok"):
        numbers = {"0": False, "1": True}
    else:
        # Among HTTP's codes 0 is no answer. For gRPC and for a process it is a success.
        numbers = {"0": not any(map(_HTTP.match, status.texts))}
    known = {**_words(), **numbers, "": True}

    def succeeded(text: str) -> bool | None:
        code = _HTTP.match(text)
        return code[1] < "4" if code else known.get(column_key(text).removeprefix("statuscode"))

    return (
        status.where(lambda text: succeeded(text) is False),
        status.where(lambda text: succeeded(text) is None),
    )


@cache
def _words() -> dict[str, bool]:
    import grpc

    return {
        **{column_key(code.name): False for code in grpc.StatusCode},
        **{column_key(code.phrase): code < 400 for code in HTTPStatus},
        **dict.fromkeys(_FAILURES.split(), False),
        **dict.fromkeys(_SUCCESSES.split(), True),
    }
