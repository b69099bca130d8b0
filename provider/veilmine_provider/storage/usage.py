"""What each tenant has used, by the day in UTC."""

import time
from typing import NamedTuple

from veilmine_provider.storage.database import Database

_DAY_SECONDS = 24 * 3600


class Amounts(NamedTuple):
    # Uploads that were begun, and those of them that became accepted rounds.
    begun: int = 0
    rounds: int = 0
    seconds: float = 0
    request_bytes: int = 0
    reply_bytes: int = 0


_COLUMNS = ", ".join(Amounts._fields)


def seconds_until_tomorrow() -> float:
    return _DAY_SECONDS - time.time() % _DAY_SECONDS


class Usage:
    def __init__(self, database: Database) -> None:
        self._database = database

    def charge(self, tenant: str, amounts: Amounts) -> None:
        """Call this in the transaction that changes the round, and it can count only once."""
        sums = ", ".join(f"{column} = {column} + excluded.{column}" for column in Amounts._fields)
        self._database.change(
            f"INSERT INTO usage (tenant, day, {_COLUMNS}) VALUES (?, date(), ?, ?, ?, ?, ?)"
            f" ON CONFLICT (tenant, day) DO UPDATE SET {sums}",
            tenant,
            *amounts,
        )

    def today(self, tenant: str) -> Amounts:
        query = f"SELECT {_COLUMNS} FROM usage WHERE tenant = ? AND day = date()"
        return next((Amounts(*row) for row in self._database.rows(query, tenant)), Amounts())

    def totals(self, first_day: str = "0000", last_day: str = "9999") -> dict[str, Amounts]:
        sums = ", ".join(f"sum({column})" for column in Amounts._fields)
        query = f"SELECT tenant, {sums} FROM usage WHERE day BETWEEN ? AND ? GROUP BY tenant"
        rows = self._database.rows(query, first_day, last_day)
        return {tenant: Amounts(*amounts) for tenant, *amounts in rows}
