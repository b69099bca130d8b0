"""The fourth step: mining with a group of shops, or through a provider.

No screen makes any contact. Only the actions do, each from a button under what it will send.
"""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import veilmine
from veilmine.app import kept_files
from veilmine.app.jobs import JobState
from veilmine.app.screens.explore import Shown, finished, shown_pairings
from veilmine.app.session import Form, MiningSettings, Session
from veilmine.report import Page
from veilmine_common.progress import OnProgress

CONTACTING_JOBS = frozenset({"status", "group", "provider"})

_SUPPORTS = ("0.2%", "0.5%", "1%", "2%", "5%", "10%")
_CONFIDENCES = ("10%", "20%", "30%", "40%", "50%", "60%", "75%")
# With pairs alone there is one round, so all that will be sent is known before any of it is.
_BLIND: dict[str, Any] = {"privacy": "blind", "max_length": 2}


class _ForeseenError(Exception):
    """Stops a run on this machine once the size of its round is known."""

    def __init__(self, level: veilmine.BlindRound) -> None:
        self.level = level


def group_screen(session: Session) -> Page:
    sales, settings, jobs = session.sales(), session.settings, session.jobs
    run = jobs.found("group", sales)
    group, damage = kept_files.read_with("group", veilmine.describe_group)
    values = {
        "group": group,
        "damage_to_group": damage,
        "status": jobs.found("status", None),
        "outcome": run,
        "is_sample": _is_sample(session),
        "missing": list(session.missing),
        "chosen": jobs.wanted(
            "chosen", (sales, settings), lambda _: sales.selected(settings.selection)
        ),
    }
    return _page(session, "group", values, run)


def provider_screen(session: Session) -> Page:
    sales, settings = session.sales(), session.settings
    run = session.jobs.found("provider", sales)

    def foresee(progress: OnProgress) -> tuple[int, veilmine.BlindRound | None]:
        """The number of baskets, and their round if they need one. It runs on this machine."""

        def stop(level: veilmine.BlindRound) -> None:
            raise _ForeseenError(level)

        baskets = sales.selected(settings.selection)
        options = _thresholds(settings) | _BLIND
        try:
            veilmine.mine(baskets, provider=session.provider, on_round=stop, **options)
        except _ForeseenError as foreseen:
            return len(baskets), foreseen.level
        return len(baskets), None

    has_invite = kept_files.path_of("invite").exists()
    forecast = session.jobs.wanted("forecast", (sales, settings), foresee) if has_invite else None
    return _page(session, "provider", {"forecast": forecast, "outcome": run}, run)


def set_settings(session: Session, form: Form) -> None:
    selection = session.sales().selection_in(form)
    session.settings = MiningSettings(
        selection, form.text("min_support"), form.text("min_confidence")
    )


def keep_invite(session: Session, path: Path, name: str) -> None:
    veilmine.provider_address(path)
    kept_files.keep("invite", path)


def keep_group(session: Session, path: Path, name: str) -> None:
    veilmine.describe_group(path)
    kept_files.keep("group", path)
    session.jobs.drop("status", "group")


def create_group(session: Session, form: Form) -> None:
    members = [line for line in form.text("members").splitlines() if line.strip()]
    if len(members) < 3:
        raise veilmine.InputError(
            "A group needs at least three shops, since each of two could work out the other's "
            "sales. Write one name on each line."
        )
    veilmine.create_group(members, path := session.new_path(kept_files.FILE_NAMES["group"]))
    keep_group(session, path, path.name)


def forget(session: Session, form: Form) -> None:
    """Delete the app's copy of the invite or the group file. A member's key stays."""
    if form.text() in kept_files.FILE_NAMES:
        kept_files.path_of(form.text()).unlink(missing_ok=True)
        session.jobs.drop("status", "group" if form.text() == "group" else "provider")


def join(session: Session, form: Form) -> None:
    if not (name := form.text("name")):
        raise veilmine.InputError("No shop is chosen. Choose your own from the list.")
    group, invite = kept_files.path_of("group"), kept_files.path_of("invite")
    session.jobs.start("status", None, lambda _: veilmine.join_group(group, name, invite))


def ask_status(session: Session, form: Form) -> None:
    session.jobs.start("status", None, lambda _: veilmine.group_status(kept_files.path_of("group")))


def mine_with_group(session: Session, form: Form) -> None:
    if _is_sample(session):
        raise veilmine.InputError(
            "The sample would spoil the group's totals. Bring your own sales."
        )
    missing = session.missing = list[str]()

    def on_waiting(names: tuple[str, ...]) -> None:
        missing[:] = names

    session.jobs.drop("status")
    _mine(session, "group", group=kept_files.path_of("group"), on_waiting=on_waiting)


def mine_with_provider(session: Session, form: Form) -> None:
    _mine(session, "provider", provider=kept_files.path_of("invite"), **_BLIND)


def save_group(session: Session, path: Path) -> None:
    veilmine.describe_group(kept_files.path_of("group"))
    shutil.copyfile(kept_files.path_of("group"), path)


def save_group_result(session: Session, path: Path) -> None:
    finished(session.jobs.found("group", session.sales())).save(path)


def save_provider_result(session: Session, path: Path) -> None:
    finished(session.jobs.found("provider", session.sales())).save(path)


def _page(session: Session, name: str, values: dict[str, Any], run: JobState | None) -> Page:
    shown = run and run.value
    address, damage = kept_files.read_with("invite", veilmine.provider_address)
    values = {
        **(shown.values if shown else {}),
        **values,
        "address": address,
        "damage_to_invite": damage,
        "settings": session.settings,
        "slices": session.sales().slices,
        "supports": {each: f"{each} of baskets" for each in _SUPPORTS},
        "confidences": {each: f"{each} of the time" for each in _CONFIDENCES},
    }
    return Page(f"app/{name}.html", values, {"table": shown.table} if shown and shown.table else {})


def _mine(session: Session, name: str, **options: Any) -> None:
    sales, settings = session.sales(), session.settings

    def work(progress: OnProgress) -> Shown:
        baskets = sales.selected(settings.selection)
        result = veilmine.mine(baskets, progress=progress, **_thresholds(settings), **options)
        shown = shown_pairings(result)
        table = shown.table and replace(shown.table, ticking=None)
        return Shown(result, shown.values | {"sent_settings": settings}, table)

    session.jobs.start(name, sales, work)


def _is_sample(session: Session) -> bool:
    return any(source.is_sample for source in session.sources)


def _thresholds(settings: MiningSettings) -> dict[str, Any]:
    return {"min_support": settings.min_support, "min_confidence": settings.min_confidence}
