"""HOST:PORT, as typed by an operator or stored in an invite."""

import re
from dataclasses import dataclass
from typing import Self

from veilmine_common.errors import InputError

_ADDRESS = re.compile(r"(?P<host>[A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\]):(?P<port>[0-9]{1,5})")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, what: str = "The address") -> Self:
        match = _ADDRESS.fullmatch(text)
        if not match or int(match["port"]) > 65535:
            raise InputError(f"{what}, {text!r}, is not HOST:PORT. Write it like 127.0.0.1:7443.")
        return cls(match["host"], int(match["port"]))

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"
