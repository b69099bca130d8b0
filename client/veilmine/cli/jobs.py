"""`veilmine jobs`: list, fetch and cancel detached jobs."""

import argparse
from datetime import datetime
from pathlib import Path

import veilmine
from veilmine.cli import mine, rule_filters
from veilmine.cli.messages import note
from veilmine.cli.progress import showing_progress
from veilmine.cli.provider import add_verify

SUMMARY = "list, fetch or cancel the jobs sent with `mine --detach`"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_list)
    actions = parser.add_subparsers(title="actions", metavar="ACTION")
    actions.add_parser("list", help="ask after every pending job (the default)")
    fetch = actions.add_parser("fetch", help="wait for a job, then check, show and save its result")
    fetch.set_defaults(action=_fetch)
    cancel = actions.add_parser("cancel", help="stop a job, and delete it there and here")
    cancel.set_defaults(action=_cancel)
    for action in (fetch, cancel):
        action.add_argument("id", nargs="?", metavar="ID", help="needed if several are pending")
        action.add_argument(
            "--provider", type=Path, metavar="INVITE", help="a newer invite to the same provider"
        )
    cancel.add_argument(
        "--here", action="store_true", help="only delete it here, for a provider that is gone"
    )
    add_verify(fetch, default=None)
    mine.add_output_options(fetch)
    rule_filters.add_options(fetch, with_max_length=True)


def run(options: argparse.Namespace) -> None:
    options.action(options)


def _list(_: argparse.Namespace) -> None:
    from veilmine.cli import display

    jobs = [(job, job.status()) for job in veilmine.pending_jobs()]
    if not jobs:
        note("No job is pending.")
        return
    display.print_table(
        ("Job", "Sent", "Sales", "Provider", "State"),
        (),
        (
            (
                job.short_id,
                _local_time(job.submitted_at),
                Path(job.sales_file or "").name,
                job.provider,
                status.state
                + (f", kept until {_local_time(status.kept_until)}" if status.kept_until else ""),
            )
            for job, status in jobs
        ),
    )
    for job, status in jobs:
        if status.detail:
            note(f"{job.short_id}: {status.detail}")
    if any(status.state in ("gone", "failed", "rejected") for _, status in jobs):
        note("A job that has no result stays listed until you run: veilmine jobs cancel ID")


def _fetch(options: argparse.Namespace) -> None:
    job = _chosen(options)
    wanted = rule_filters.rule_filter(options) or None
    if not mine.files_named(options) and not wanted:
        vars(options).update({option: Path(path) for option, path in job.outputs.items()})
    if options.output and not job.has_rules:
        raise veilmine.InputError("This job has no rules for -o. Use --itemsets.")
    mine.check_files(options, job.inputs)
    with showing_progress() as on_progress:
        result = job.fetch(on_progress, filter=wanted, verify=options.verify).sorted(options.sort)
        mine.save(result, options, on_progress)
    mine.present(result, options, tell_disclosure=True)
    # The terminal or a new filter gives only part of a result, so a job stays until all is saved.
    if (options.output if job.has_rules else options.itemsets) and not wanted:
        job.forget()
    else:
        until = "you save it unfiltered" if wanted else "you save it"
        note(f"The result is kept until {until}, or run: veilmine jobs cancel {job.short_id}")


def _cancel(options: argparse.Namespace) -> None:
    job = _chosen(options)
    if options.here:
        job.forget()
        note(f"Deleted job {job.short_id} here. The provider was not told.")
        return
    try:
        job.cancel()
    except veilmine.UnreachableError as error:
        raise veilmine.UnreachableError(f"{error} If it is gone for good, add --here.") from None
    note(f"Cancelled job {job.short_id}.")


def _chosen(options: argparse.Namespace) -> "veilmine.PendingJob":
    job = veilmine.pending_job(options.id)
    return job.through(options.provider) if options.provider else job


def _local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"
