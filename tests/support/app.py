"""A real `veilmine app`, to use by plain requests or as an owner in a browser."""

import http.client
import json
import os
import re
import subprocess
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode, urlsplit

from tests.support.harness import BIN, wait_until
from tests.support.system import OWN_TERMINAL
from veilmine.app.gate import SECRET_HEADER

# A parameter, a flag, a command, or the app's own folder.
TECHNICAL = re.compile(r"`|\b[a-z_]+=|(?<![\w-])--[a-z]|\bveilmine[ -](?!runs)|min_|None\b")


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes


class App:
    def __init__(self, process, temporary):
        self.process, self.temporary = process, temporary
        self.address = process.stdout.readline().strip()
        assert self.address, process.stderr.read()
        self.host = urlsplit(self.address).netloc
        (self.token,) = parse_qs(urlsplit(self.address).query)["token"]
        self.secret = self.seen = None

    def request(self, method, path, body=None, **headers):
        """A header that is None is left out. The others are those of the owner's browser."""
        usual = {"Host": self.host, "Origin": f"http://{self.host}", SECRET_HEADER: self.secret}
        headers = {name: each for name, each in (usual | headers).items() if each is not None}
        with closing(http.client.HTTPConnection(self.host, timeout=120)) as connection:
            connection.request(method, path, body, headers)
            answer = connection.getresponse()
            return Answer(answer.status, dict(answer.headers), answer.read())

    def open_session(self):
        self.secret = self.request("POST", f"/session?token={self.token}").body.decode()
        return self

    def act(self, action, **fields):
        lists = {name: each if isinstance(each, list) else [each] for name, each in fields.items()}
        return self.request("POST", f"/actions/{action}?seen={self.seen}", json.dumps(lists))

    def upload(self, name, content, kind="sales"):
        return self.request("POST", f"/uploads/{kind}?{urlencode({'name': name})}", content)

    def download(self, name):
        return self.request("POST", f"/downloads/{name}?seen={self.seen}")

    def view(self, screen):
        answer = self.request("GET", f"/screens/{screen}")
        assert answer.status == 200, answer
        self.seen = (view := json.loads(answer.body))["revision"]
        return view

    def html(self, screen):
        """A screen, once it waits for nothing."""
        return wait_until(lambda: not (view := self.view(screen))["progress"] and view["html"])

    def files(self):
        return [
            path for path in self.temporary.rglob("*") if path.is_file() and path.stat().st_size
        ]


@contextmanager
def started_app(folder, *arguments, opens_browser=False):
    """The app, with a folder of its own for temporary files."""
    (temporary := folder / "temporary").mkdir(exist_ok=True)
    environment = os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))
    with subprocess.Popen(
        [BIN / "veilmine", "app", *["--no-browser"] * (not opens_browser), *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        env=environment,
        **OWN_TERMINAL,
    ) as process:
        try:
            yield App(process, temporary)
        finally:
            process.kill()


class Owner:
    """Works the app by "mouse", by "touch" at a phone's width, or by "keyboard" alone."""

    _CONTROLS = "a, button, summary, label"
    _IS_SETTLED = """document.querySelector('#screen').ariaBusy === 'false'
        && (location.hash.slice(1) || 'sales') === (shownScreen ?? 'sales')"""

    def __init__(self, browser, app, means="mouse"):
        self.browser, self.means = browser, means
        browser.open(app.address, width=1280, phone=means == "touch")
        self.settle()

    def settle(self, is_patient=True):
        """Wait for the screen, and perhaps for its work. No screen may be technical or too wide."""
        also = " && !document.querySelector('.working')" * is_patient
        wait_until(lambda: self.browser.run(self._IS_SETTLED + also))
        text = self.browser.run(
            "[...document.querySelectorAll('code')].reduce("
            "(text, code) => text.replace(code.textContent, ''), document.body.innerText)"
        )
        assert not TECHNICAL.findall(text)
        assert self.browser.run("document.documentElement.scrollWidth <= visualViewport.width")

    @property
    def text(self):
        return " ".join(self.browser.run("document.body.innerText").split())

    def press(self, text, is_patient=True):
        """The first link, button or tick box that shows this text."""
        self._reach(text)
        if self.means == "keyboard":
            is_box = self.browser.run("document.activeElement.type === 'checkbox'")
            self.browser.press(" " if is_box else "Enter")
        self.settle(is_patient)

    def fill(self, label, text):
        self._reach(label, "label")
        self.browser.run("document.activeElement.select()")
        self.browser.write(text)
        self.browser.press("Tab")
        self.settle()

    def choose(self, label, option):
        """The list that drops down is the system's, so all but the keyboard set its value."""
        self._mark(label, "label:has(select)")
        shown = "document.querySelector('[data-aim] select').selectedOptions[0].text"
        if self.means == "keyboard":
            self._tab_to_aim()
            self.browser.press("Home")
            for _ in range(40):
                if self.browser.run(shown) != option:
                    self.browser.press("ArrowDown")
        else:
            self.browser.run(f"""(list => {{
                list.value = [...list.options].find(o => o.text === {json.dumps(option)}).value;
                list.dispatchEvent(new Event('change', {{bubbles: true}}));
            }})(document.querySelector('[data-aim] select'))""")
        assert self.browser.run(shown) == option
        self.settle()

    def bring(self, *paths, kind="sales"):
        self.browser.choose_files(f"[data-upload={kind}]", *paths)
        self.settle()

    def download(self, text):
        self.press(text)
        return self.browser.downloaded()

    def _mark(self, text, among):
        is_found = self.browser.run(f"""(() => {{
            document.querySelector('[data-aim]')?.removeAttribute('data-aim');
            const words = e => e.querySelector('input[aria-label]')?.ariaLabel ?? e.innerText;
            return [...document.querySelectorAll({json.dumps(among)})]
                .find(e => e.checkVisibility() && words(e).includes({json.dumps(text)}))
                ?.toggleAttribute('data-aim');
        }})()""")
        assert is_found, f"{text!r} is not in: {self.text}"

    def _reach(self, text, among=_CONTROLS):
        self._mark(text, among)
        if self.means == "keyboard":
            self._tab_to_aim()
        elif self.means == "touch":
            is_inline = self.browser.run("!!document.querySelector('p [data-aim]')")
            assert is_inline or self.browser.box("[data-aim]")["height"] >= 44
            self.browser.tap("[data-aim]")
        else:
            self.browser.click_at("[data-aim]")

    def _tab_to_aim(self):
        for _ in range(200):
            if self.browser.run("!!document.activeElement.closest('[data-aim]')"):
                return
            self.browser.press("Tab", waits=False)
        raise AssertionError("The Tab key does not reach it.")
