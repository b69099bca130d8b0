"""Starting and stopping, uploads, and what is left on the disk."""

import http.client
import socket
from contextlib import closing

import psutil
import pytest

from tests.support import harness
from tests.support.app import started_app
from tests.support.system import is_private, press_ctrl_c
from veilmine.app.gate import SECRET_HEADER

SALES = b"Order,Item\n1,Tea\n1,Jam\n2,Tea\n"


@pytest.mark.parametrize("stop", ["quit", "ctrl-c"])
def test_no_copy_and_no_process_outlasts_it(tmp_path, stop):
    (own := tmp_path / "own.csv").write_bytes(b"Order,Item\n7,Tea\n")
    with started_app(tmp_path, own) as app:
        app.open_session().upload("till.csv", SALES)
        assert "<dd>3</dd>" in app.html("sales")
        app.act("remove", value="0")
        (copy,) = app.files()
        assert is_private(copy.parents[1])
        children = psutil.Process(app.process.pid).children(recursive=True)
        app.request("POST", "/quit") if stop == "quit" else press_ctrl_c(app.process)
        done = harness.finished(app.process)
    assert (done.returncode, done.stdout) == (0, "")
    assert list(app.temporary.iterdir()) == []
    assert own.exists()
    harness.wait_until(lambda: all(map(harness.is_gone, children)))


def test_the_next_start_deletes_what_a_kill_left_but_not_a_running_apps(tmp_path):
    with started_app(tmp_path) as running:
        running.open_session().upload("running.csv", SALES)
        with started_app(tmp_path) as killed:
            killed.open_session().upload("killed.csv", SALES)
        assert {path.name for path in running.files()} == {"running.csv", "killed.csv"}
        with started_app(tmp_path):
            assert [path.name for path in running.files()] == ["running.csv"]


def test_an_upload_reaches_the_disk_as_it_comes_and_goes_if_it_is_cut_off(app):
    app.open_session()
    with closing(http.client.HTTPConnection(app.host)) as connection:
        headers = {"Origin": f"http://{app.host}", SECRET_HEADER: app.secret}
        connection.request("POST", "/uploads/sales", headers=headers | {"Content-Length": 10**9})
        connection.send(SALES * 10**5)
        harness.wait_until(lambda: sum(path.stat().st_size for path in app.files()) > 10**6)
    harness.wait_until(lambda: not app.files())
    assert "Drop your sales here" in app.html("sales")

    too_large = app.request("POST", "/uploads/sales?name=a.csv", **{"Content-Length": 10**10})
    assert b"a.csv is larger than 4 GB. Check" in too_large.body


def test_a_missing_file_and_a_busy_port_are_one_line(tmp_path):
    harness.assert_one_line_failure(harness.run("veilmine", "app", tmp_path / "no.csv"), "no.csv")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = harness.run("veilmine", "app", "--no-browser", "--port", taken.getsockname()[1])
    harness.assert_one_line_failure(done, "is in use")
