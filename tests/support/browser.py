"""Headless Chromium, driven over a pipe, so that it needs no driver and no socket.

A test module gets the `browser` fixture with `pytestmark = pytest.mark.xdist_group("browser")`
and `pytest_plugins = ["tests.support.browser"]`:

    browser.open(tmp_path / "page.html")
    browser.type("input[type=search]", "milk")
    assert browser.rows() == [["tea", "milk", "80.0%"]]
    browser.assert_quiet()
"""

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

_FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
_PATIENCE_SECONDS = 120
_PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    def __init__(self, process, folder):
        self._process, self._folder = process, folder
        self._unread, self._calls, self._session, self._events = b"", 0, {}, []
        self._call(
            "Browser.setDownloadBehavior",
            behavior="allowAndName",
            downloadPath=str(folder),
            eventsEnabled=True,
        )
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self._call(f"{domain}.enable")

    def open(self, path, width=1200, height=800):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **size)
        self._events.clear()
        self._url = Path(path).resolve().as_uri()
        self._call("Page.navigate", url=self._url)
        self._wait_for("Page.loadEventFired")
        self.run(_PAINTED)

    def run(self, script):
        """The value of a JavaScript expression."""
        answer = self._call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.run(f"{_all(selector)}.map(each => each.textContent)")

    def rows(self, table=0):
        """The cells that a table shows now, without any tick box."""
        cells = "[...row.querySelectorAll('td:not(.tick)')].map(cell => cell.textContent)"
        return self.run(f"[...{_all('tbody')}[{table}].rows].map(row => {cells})")

    def click(self, selector, text=""):
        """The first match that holds this text."""
        self.run(f"{_all(selector)}.find(e => e.textContent.includes({json.dumps(text)})).click()")

    def type(self, selector, text):
        self.run(
            f"Object.assign({_all(selector)}[0], {{value: {json.dumps(text)}}})"
            ".dispatchEvent(new Event('input'))"
        )

    def point_at(self, selector, across=0.5, down=0.5):
        """Move the pointer to these shares of an element's width and height."""
        self.run(f"{_all(selector)}[0].scrollIntoView({{block: 'center'}})")
        box = self.run(f"{_all(selector)}[0].getBoundingClientRect().toJSON()")
        x, y = box["x"] + across * box["width"], box["y"] + down * box["height"]
        self._call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        self.run(_PAINTED)

    def download(self, selector, text=""):
        """Click, and give the path of the file that is saved."""
        self.click(selector, text)
        return self._folder / self._wait_for("Browser.downloadProgress", state="completed")["guid"]

    def screenshot(self, path, height=None):
        """Of the whole page, or of its top, as PNG."""
        width, whole = self.run("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height or whole, "scale": 1}
        shot = self._call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        Path(path).write_bytes(base64.b64decode(shot["data"]))

    def disturbances(self):
        """Since the page opened: its requests, dialogs, errors and breaches of its policy."""
        self.run(_PAINTED)
        found = []
        for event in self._events:
            method, details = event["method"], event["params"]
            if method == "Network.requestWillBeSent":
                url = details["request"]["url"]
                found += [] if url == self._url or url.startswith(("data:", "blob:")) else [url]
            elif method.endswith(("exceptionThrown", "entryAdded", "javascriptDialogOpening")):
                found.append(json.dumps(details))
        return found

    def assert_quiet(self):
        assert not (found := self.disturbances()), found

    def _call(self, method, **parameters):
        self._calls += 1
        number = self._calls
        message = {"id": number, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._receive()).get("id") != number:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _wait_for(self, method, **details):
        while True:
            for event in self._events:
                if event["method"] == method and details.items() <= event["params"].items():
                    self._events.remove(event)
                    return event["params"]
            self._receive()

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE_SECONDS)[0], "no answer"
            block = os.read(self._process.stdout.fileno(), 2**20)
            assert block, "Chromium has stopped"
            self._unread += block
        text, _, self._unread = self._unread.partition(b"\0")
        if "method" in (message := json.loads(text)):
            self._events.append(message)
        return message


@contextmanager
def started_browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "These tests need Chromium on the PATH."
    # Chromium's own sandbox refuses to start as root.
    flags = [*_FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)]
    # It takes commands on descriptor 3 and answers on 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        command = [*shell, program, *flags, f"--user-data-dir={folder}/profile"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                yield Browser(process, Path(folder))
            finally:
                process.terminate()


@pytest.fixture(scope="session")
def browser():
    with started_browser() as started:
        yield started


def _all(selector):
    return f"[...document.querySelectorAll({json.dumps(selector)})]"
