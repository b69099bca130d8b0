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
from urllib.parse import urlsplit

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
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_PATIENCE_SECONDS = 120
# Each key's code, and what it types.
_KEYS = {
    "Tab": (9, ""),
    "Enter": (13, "\r"),
    "Escape": (27, ""),
    " ": (32, " "),
    "Home": (36, ""),
    "ArrowLeft": (37, ""),
    "ArrowUp": (38, ""),
    "ArrowRight": (39, ""),
    "ArrowDown": (40, ""),
}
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

    def open(self, path, width=1200, height=800, phone=False):
        """Open a file, or an address on loopback. A phone is 390 pixels wide, and is touched."""
        width = 390 if phone else width
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": phone}
        self._call("Emulation.setTouchEmulationEnabled", enabled=phone)
        self._call("Emulation.setDeviceMetricsOverride", **size)
        self._events.clear()
        is_served = str(path).startswith("http://127.0.0.1:")
        self._url = path if is_served else Path(path).resolve().as_uri()
        self._own = ("data:", "blob:", *[f"http://{urlsplit(self._url).netloc}/"] * is_served)
        self._call("Page.navigate", url=self._url)
        self._wait_for("Page.loadEventFired")
        self.run(_PAINTED)

    def visit(self, address):
        """Go to a page that redirects to loopback, and wait until the browser is there."""
        self._events.clear()
        self._call("Page.navigate", url=address)
        while not self._wait_for("Page.frameNavigated")["frame"]["url"].startswith("http:"):
            pass

    def reload(self):
        self._call("Page.reload")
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
        """The text of each match, with its white space collapsed as a page shows it."""
        return [" ".join(t.split()) for t in self.run(f"{_all(selector)}.map(e => e.textContent)")]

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
        self._call(
            "Input.dispatchMouseEvent", type="mouseMoved", **self._at(selector, across, down)
        )
        self.run(_PAINTED)

    def click_at(self, selector, across=0.5, down=0.5, times=1):
        at = self._at(selector, across, down) | {"button": "left"}
        for count in range(1, times + 1):
            for step in ("mousePressed", "mouseReleased"):
                self._call("Input.dispatchMouseEvent", type=step, clickCount=count, **at)
        self.run(_PAINTED)

    def tap(self, selector, across=0.5, down=0.5):
        at = self._at(selector, across, down)
        self._call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[at])
        self._call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        self.run(_PAINTED)

    def press(self, *keys, waits=True):
        for key in keys:
            code, text = _KEYS[key]
            for step in ("keyDown", "keyUp"):
                self._call(
                    "Input.dispatchKeyEvent",
                    type=step,
                    key=key,
                    text=text,
                    windowsVirtualKeyCode=code,
                )
        if waits:
            self.run(_PAINTED)

    def write(self, text):
        """Type where the keyboard is."""
        self._call("Input.insertText", text=text)

    def choose_files(self, selector, *paths):
        found = self._call("Runtime.evaluate", expression=f"{_all(selector)}[0]")["result"]
        self._call("DOM.setFileInputFiles", files=list(map(str, paths)), objectId=found["objectId"])

    def drop_files(self, *paths):
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            self._call("Input.dispatchDragEvent", type=step, x=200, y=300, data=data)
        self.run(_PAINTED)

    @contextmanager
    def slow_uploads(self):
        usual = {"offline": False, "latency": 0, "downloadThroughput": -1}
        self._call("Network.emulateNetworkConditions", uploadThroughput=10_000, **usual)
        try:
            yield
        finally:
            self._call("Network.emulateNetworkConditions", uploadThroughput=-1, **usual)

    def box(self, selector):
        """The first match's left, top, right, bottom, width and height in the window."""
        return self.run(f"{_all(selector)}[0].getBoundingClientRect().toJSON()")

    def download(self, selector, text=""):
        """Click, and give the path of the file that is saved."""
        self.click(selector, text)
        return self.downloaded()

    def downloaded(self):
        return self._folder / self._wait_for("Browser.downloadProgress", state="completed")["guid"]

    def screenshot(self, path, height=None):
        """Of the whole page, or of its top, as PNG."""
        width, whole = self.run("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height or whole, "scale": 1}
        shot = self._call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        Path(path).write_bytes(base64.b64decode(shot["data"]))

    def disturbances(self):
        """Since the page opened: its outside requests, dialogs, errors and breaches of policy."""
        self.run(_PAINTED)
        found = []
        for event in self._events:
            method, details = event["method"], event["params"]
            if method == "Network.requestWillBeSent":
                url = details["request"]["url"]
                found += [] if url == self._url or url.startswith(self._own) else [url]
            elif method.endswith(("exceptionThrown", "entryAdded", "javascriptDialogOpening")):
                found.append(json.dumps(details))
        return found

    def assert_quiet(self):
        assert not (found := self.disturbances()), found

    def _at(self, selector, across, down):
        self.run(f"{_all(selector)}[0].scrollIntoView({{block: 'center', inline: 'center'}})")
        self.run(_PAINTED)
        box = self.box(selector)
        return {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}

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
