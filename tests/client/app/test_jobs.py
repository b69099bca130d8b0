import threading

from veilmine import InputError, Stage
from veilmine.app.jobs import Jobs


def test_a_cancelled_job_stops_at_its_next_report_and_the_next_waits_for_that():
    jobs, began, go_on, steps = Jobs(), threading.Event(), threading.Event(), []

    def slow(progress):
        progress(Stage.READING, 1, 4)
        began.set()
        go_on.wait()
        steps.append("slow")
        progress(Stage.READING, 2, 4)
        steps.append("too far")

    first = jobs.wanted("reading", 1, slow).job
    began.wait()
    assert first.progress == (Stage.READING, 1, 4)
    jobs.cancel("reading")
    assert jobs.wanted("reading", 1, slow).state == "cancelled"
    second = jobs.wanted("reading", 2, lambda _: steps.append("next") or 7).job
    go_on.set()
    assert second.wait(60)
    assert (steps, jobs.found("reading", 2).value) == (["slow", "next"], 7)
    jobs.drop()
    assert jobs.found("reading", 2) is None


def test_a_failure_is_kept_until_the_job_is_started_again():
    jobs, errors = Jobs(), [InputError("No.")]

    def work(progress):
        if errors:
            raise errors.pop()

    assert jobs.wanted("trial", 1, work).job.wait(60)
    assert str(jobs.wanted("trial", 1, work).error) == "No."
    jobs.again("trial")
    assert jobs.found("trial", 1).job.wait(60)
    assert jobs.found("trial", 1).state == "done"
