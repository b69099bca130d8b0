"""The app's steps, and everything that the browser can name.

A screen makes a `Page` from the session. It must be quick, so it leaves long work to a job, whose
`JobState` it puts among the page's values. An action changes the session.
"""

from collections.abc import Callable
from pathlib import Path

import veilmine
from veilmine.app.screens import explore, group_and_provider, protect, sales
from veilmine.app.session import Form, Session
from veilmine.report import Page

__all__ = ["ACTIONS", "DOWNLOADS", "OUTGOING", "SCREENS", "UPLOADS", "Screen", "others"]

Screen = Callable[[Session], Page]

MAX_SALES_BYTES = 4 * 10**9
MAX_INVITE_BYTES = 64 * 10**3


def _once_read(screen: Screen) -> Screen:
    """The screen, or else what stands between the owner and it."""

    def checked(session: Session) -> Page:
        if (reading := session.read()) and reading.state == "done":
            return screen(session)
        return Page("app/not_read.html", {"reading": reading})

    return checked


def _again(session: Session, form: Form) -> None:
    # Such a job would send what was chosen then, which need not be what the page lists now.
    if form.text() in group_and_provider.CONTACTING_JOBS:
        raise veilmine.InputError(
            "That cannot simply be repeated, so nothing was sent. Check what will leave this "
            "computer, and press the button under it."
        )
    session.jobs.again(form.text())


SCREENS: dict[str, Screen] = {
    "sales": sales.screen,
    "pairings": _once_read(explore.pairings),
    "compare": _once_read(explore.comparison),
    "offers": _once_read(explore.offers),
    "protect": _once_read(protect.screen),
    "group": _once_read(group_and_provider.group_screen),
    "provider": _once_read(group_and_provider.provider_screen),
}
ACTIONS: dict[str, Callable[[Session, Form], object]] = {
    "cancel": lambda session, form: session.jobs.cancel(form.text()),
    "again": _again,
    "sample": sales.use_sample,
    "remove": sales.remove,
    "correct": sales.correct,
    "answer": sales.answer,
    "ask": explore.ask,
    "pick": protect.pick,
    "pick-pair": protect.pick_pair,
    "try": protect.start_trial,
    "settings": group_and_provider.set_settings,
    "forget": group_and_provider.forget,
    "create-group": group_and_provider.create_group,
    "join": group_and_provider.join,
    "status": group_and_provider.ask_status,
    "mine-group": group_and_provider.mine_with_group,
    "mine-provider": group_and_provider.mine_with_provider,
}
# The most bytes of each kind, and what takes the file and the owner's name for it.
UPLOADS: dict[str, tuple[int, Callable[[Session, Path, str], None]]] = {
    "sales": (MAX_SALES_BYTES, sales.add),
    "invite": (MAX_INVITE_BYTES, group_and_provider.keep_invite),
    "group": (MAX_INVITE_BYTES, group_and_provider.keep_group),
}
_TABLES = {
    "pairings": explore.save_pairings,
    "differences": explore.save_comparison,
    "bought-together": explore.save_offers,
    "group-pairings": group_and_provider.save_group_result,
    "provider-pairings": group_and_provider.save_provider_result,
}
# What writes each file, by the name that it is downloaded under.
DOWNLOADS: dict[str, Callable[[Session, Path], None]] = {
    **{name + form: save for name, save in _TABLES.items() for form in (".xlsx", ".csv")},
    "sales-to-share.csv": protect.save_shared,
    "shops.group": group_and_provider.save_group,
}
# The actions and downloads by which something leaves. They act only on what the page has shown.
OUTGOING = frozenset({"join", "mine-group", "mine-provider", "sales-to-share.csv"})
