"""The tables of groups: their seats, the terms of the next run, and the running sums.

A group has one run at a time, and one sum in it that is open. The sum before that is kept too,
until every member has shown that it has fetched it by contributing to the open one.
"""

from typing import NamedTuple

from veilmine_provider.storage.clock import Clock
from veilmine_provider.storage.database import StateDatabase


class GroupRow(NamedTuple):
    """A group, as the provider knows it."""

    members: int
    # The sum that is open, counted from 0 in each run.
    step: int
    used_at: float


class Seat(NamedTuple):
    """A member's place in a group."""

    seat: int
    tenant: str
    entry: bytes
    # Its sealed terms in the present run, and those that it has posted for the next.
    terms: bytes | None
    next_terms: bytes | None
    has_left: bool


class SumPiece(NamedTuple):
    """A stretch of a sum, without its content."""

    number: int
    # The pieces of the whole sum, the bytes of an element, and the bytes of this piece.
    parts: int
    width: int
    size: int
    # A byte for each seat, which is 1 once it has contributed.
    contributed: bytes


class GroupTables:
    """The rows of all groups. A caller that changes them holds a transaction."""

    def __init__(self, database: StateDatabase, clock: Clock) -> None:
        self._database, self._clock = database, clock

    def find(self, group: bytes) -> GroupRow | None:
        rows = self._database.rows("SELECT members, step, used_at FROM groups WHERE id = ?", group)
        return GroupRow(*rows[0]) if rows else None

    def add(self, group: bytes, members: int) -> GroupRow:
        row = GroupRow(members, 0, self._clock.now())
        self._database.change("INSERT INTO groups VALUES (?, ?, ?, ?)", group, *row)
        return row

    def touch(self, group: bytes) -> None:
        self._database.change(
            "UPDATE groups SET used_at = ? WHERE id = ?", self._clock.now(), group
        )

    def seats(self, group: bytes) -> dict[int, Seat]:
        query = f"SELECT {', '.join(Seat._fields)} FROM group_seats WHERE group_id = ?"
        return {row[0]: Seat(*row) for row in self._database.rows(query, group)}

    def seat_count(self, tenant: str) -> int:
        query = "SELECT count(*) FROM group_seats WHERE tenant = ?"
        return int(self._database.rows(query, tenant)[0][0])

    def put_seat(self, group: bytes, seat: Seat) -> None:
        self._database.change("REPLACE INTO group_seats VALUES (?, ?, ?, ?, ?, ?, ?)", group, *seat)

    def start_run(self, group: bytes) -> None:
        """Make the posted terms those of the present run, which has no sum yet."""
        for statement in (
            "UPDATE group_seats SET terms = next_terms, next_terms = NULL, has_left = 0"
            " WHERE group_id = ?",
            "DELETE FROM group_sums WHERE group_id = ?",
            "UPDATE groups SET step = 0 WHERE id = ?",
        ):
            self._database.change(statement, group)

    def pieces(self, group: bytes, step: int) -> dict[int, SumPiece]:
        query = (
            "SELECT piece, pieces, width, length(total), contributed FROM group_sums"
            " WHERE group_id = ? AND step = ?"
        )
        return {row[0]: SumPiece(*row) for row in self._database.rows(query, group, step)}

    def total(self, group: bytes, step: int, piece: int) -> bytes:
        query = "SELECT total FROM group_sums WHERE group_id = ? AND step = ? AND piece = ?"
        return next((row[0] for row in self._database.rows(query, group, step, piece)), b"")

    def put_piece(
        self, group: bytes, step: int, piece: SumPiece, total: bytes, tenant: str
    ) -> None:
        """The piece stays in the storage of the tenant who began it."""
        self._database.change(
            "INSERT INTO group_sums VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET contributed = excluded.contributed, total = excluded.total",
            *(
                group,
                step,
                piece.number,
                piece.parts,
                piece.width,
                tenant,
                piece.contributed,
                total,
            ),
        )

    def close_sum(self, group: bytes, step: int) -> None:
        self._database.change("UPDATE groups SET step = ? WHERE id = ?", step + 1, group)
        self._database.change("DELETE FROM group_sums WHERE group_id = ? AND step < ?", group, step)

    def forget_runs(self) -> None:
        """Keep only the seats. Members who were in a run then start a new one."""
        for statement in (
            "UPDATE group_seats SET terms = NULL, next_terms = NULL, has_left = 0",
            "DELETE FROM group_sums",
            "UPDATE groups SET step = 0",
        ):
            self._database.change(statement)

    def take_over(self, other: "GroupTables") -> None:
        """Replace all groups with those of a later copy of the database."""
        with self._database.transaction():
            for table in ("groups", "group_seats", "group_sums"):
                self._database.change(f"DELETE FROM {table}")
                # Row by row, since the sums may not fit in memory together.
                for (number,) in other._database.rows(f"SELECT rowid FROM {table}"):
                    (row,) = other._database.rows(f"SELECT * FROM {table} WHERE rowid = ?", number)
                    marks = ", ".join("?" * len(row))
                    self._database.change(f"INSERT INTO {table} VALUES ({marks})", *row)

    def delete_unused_since(self, moment: float) -> int:
        """Delete each group that no member has called about since, and return their number."""
        unused = "SELECT id FROM groups WHERE used_at < ?"
        if not (count := len(self._database.rows(unused, moment))):
            return 0
        with self._database.transaction():
            for table, column in (
                ("group_sums", "group_id"),
                ("group_seats", "group_id"),
                ("groups", "id"),
            ):
                self._database.change(f"DELETE FROM {table} WHERE {column} IN ({unused})", moment)
        return count
