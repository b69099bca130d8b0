"""Try Veilmine on Windows' Python under Wine. Run it on Debian, with the checkout's own Python.

Without a step it does all three: the demo, the main job beside Linux, and the tests. The first run
installs Wine and takes 4 GB. Each run first copies the checkout to C:\\veilmine.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from environment import ROOT

DEBIAN_PACKAGES = ("wine", "wine64", "binutils-mingw-w64-x86-64")
# These would lead Windows' Python to Linux's files.
LINUX_VARIABLES = ("PYTHON", "NUMBA_", "XDG_", "VIRTUAL_ENV", "TMP", "DISPLAY")
TESTS = ("tests/client", "tests/common", "tests/provider", "tests/integration/test_systems.py")

# Windows' usual code page has no Ż.
RENAMED = {"Pesto": "Żurek", "Brie": "Crème brûlée"}
# Each command's output is compared, and so is every file that they write.
JOB = (
    "mine orders.csv -o rules.csv --itemsets itemsets.jsonl",
    "mine orders.csv --min-support 1% --privacy blind -o blind.csv",
    "mine orders.csv --min-support 1% -o rules.parquet --itemsets itemsets.xlsx",
    "mine orders.csv --min-support 1% -o rules.pmml",
    "suggest rules.csv -o secrets.txt",
    "recommend rules.csv Żurek",
    "hide orders.csv --top 10 -o shared.csv --private-folder ../private --json",
    "anonymize people.csv --quasi Age,Town -k 5 -o anonymous.csv",
    "conversations mine calls.csv -o edges.csv --dot graph.dot",
)


class Wine:
    """A Wine prefix, with Windows' Python beside it and a copy of the checkout in it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._python = folder, folder / "python"
        self.drive = folder / "prefix/drive_c"
        self.checkout = self.drive / "veilmine"
        self.python, self._scripts = self._python / "python.exe", self.checkout / ".venv/Scripts"
        self._variables = {
            **{
                name: os.environ[name]
                for name in os.environ
                if not name.startswith(LINUX_VARIABLES)
            },
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(self.drive.parent),
            "WINEDEBUG": "-all",
            # No installer or debugger may wait for a click. numpy needs Microsoft's own C library.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=;ucrtbase=n,b",
            "WINEPATH": ";".join(map(self._name, (self._python, self._python / "Library/bin"))),
            "NUMBA_CACHE_DIR": self._name(self.checkout / ".venv/numba"),
        }

    def set_up(self) -> None:
        """Install what is missing, and bring the copy of the checkout up to date."""
        if not (shutil.which("wine") and shutil.which("x86_64-w64-mingw32-ld")):
            _linux("apt-get", "update", "-q")
            _linux("apt-get", "install", "-qy", "--no-install-recommends", *DEBIAN_PACKAGES)
        if not self.python.exists():
            source = ("--platform", "win-64", "--override-channels", "-c", "conda-forge")
            _linux("micromamba", "create", "-y", "-p", self._python, *source, "python=3.11")
        # Rust's standard library needs this DLL for random numbers, and Wine 8 lacks it.
        library = self.drive / "windows/system32/bcryptprimitives.dll"
        if not library.exists():
            self.run("wineboot", "--init", cwd=self._folder)
            self.run("winecfg", "-v", "win10", cwd=self._folder)
            exports, empty = self._folder / "random.def", self._folder / "empty.o"
            exports.write_text(
                f"LIBRARY {library.name}\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
            )
            _linux("x86_64-w64-mingw32-as", "-o", empty, os.devnull)
            _linux("x86_64-w64-mingw32-ld", "--shared", "-e", "0", "-o", library, empty, exports)
        self._copy_checkout()
        prepare = "import environment; environment.prepare(with_tools=True)"
        self.run(self.python, "-c", prepare, cwd=self.checkout / "scripts")

    def run(
        self, program: str | Path, *arguments: str, cwd: Path | None = None, quiet: bool = False
    ) -> bytes:
        """Run one of the .venv's programs, or of Windows'. Return its output, or exit with it."""
        if (own := self._scripts / f"{program}.exe").exists():
            program = own
        command = ["wine", self._name(program) if isinstance(program, Path) else program]
        # Under Wine, Python's standard streams work as pipes, but not as Linux's files.
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        with subprocess.Popen(
            [*command, *arguments],
            cwd=cwd or self.checkout,
            env=self._variables,
            stderr=subprocess.PIPE if quiet else subprocess.STDOUT,
            **pipes,
        ) as process:
            if not quiet:
                process.stdin.close()
                while block := process.stdout.read1():
                    print(end=block.decode(errors="replace"), flush=True)
            output, errors = process.communicate() if quiet else (b"", b"")
        if process.returncode:
            sys.stderr.buffer.write(errors)
            sys.exit(process.returncode)
        return output

    def _name(self, path: Path) -> str:
        """What Windows calls this path. Drive Z is Linux's root."""
        is_on_c = path.is_relative_to(self.drive)
        return (f"C:/{path.relative_to(self.drive)}" if is_on_c else f"Z:{path}").replace("/", "\\")

    def _copy_checkout(self) -> None:
        listed = _linux("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        names = {name for name in listed.decode().split("\0") if (ROOT / name).is_file()}
        record = self._folder / "copied"
        for name in set(record.read_text().splitlines() if record.exists() else ()) - names:
            (self.checkout / name).unlink(missing_ok=True)
        for name in names:
            source, copy = ROOT / name, self.checkout / name
            # numba would compile again for a file whose time has changed.
            if not copy.exists() or copy.read_bytes() != source.read_bytes():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
        record.write_text("\n".join(names))


def demo(wine: Wine) -> None:
    wine.run(wine.python, "scripts/run.py", "demo")


def job(wine: Wine) -> None:
    """Run the main job on both systems, under one owner's key, and compare all that it writes."""
    top = wine.drive / "job"
    shutil.rmtree(top, ignore_errors=True)
    linux, windows = top / "linux/Kraków shop", top / "windows/Kraków shop"
    _write_inputs(linux)
    shutil.copytree(linux.parent, windows.parent)
    results: dict[str, tuple[bytes, bytes]] = {}
    for line in JOB:
        words = shlex.split(line)
        expected = _linux(sys.executable, "-m", "veilmine", *words, cwd=linux)
        results[line] = expected, wine.run("veilmine", *words, cwd=windows, quiet=True)
    for name in sorted({path.name for folder in (linux, windows) for path in folder.iterdir()}):
        results[name] = _content(linux / name), _content(windows / name)
    for name, (expected, got) in results.items():
        print(f"{'same' if got == expected else 'DIFFERENT':9} {len(got):9,} bytes  {name}")
    if any(got != expected for expected, got in results.values()):
        sys.exit(f"The results differ. The files are in {top}.")


def tests(wine: Wine) -> None:
    wine.run("pytest", "-q", *TESTS)


def _write_inputs(folder: Path) -> None:
    from veilmine.hiding.records import PrivateRecords
    from veilmine.sample_shop import write_sample_shop

    folder.mkdir(parents=True)
    PrivateRecords(folder.parent / "private").key()
    write_sample_shop(orders := folder / "orders.csv")
    for old, new in RENAMED.items():
        orders.write_bytes(orders.read_bytes().replace(old.encode(), new.encode()))
    towns, steps = ("Łódź", "Gdańsk", "Kraków"), ("search", "basket", "pay", "receipt")
    people = (f"{18 + row * 37 % 61},{towns[row % 3]}\n" for row in range(300))
    (folder / "people.csv").write_text("Age,Town\n" + "".join(people), "utf-8")
    calls = (
        f"{1_800_000_000 + 3600 * user + second},user{user},{step}\n"
        for user in range(40)
        for second, step in enumerate(steps[: 2 + user % 3])
    )
    (folder / "calls.csv").write_text("time,client,service\n" + "".join(calls), "utf-8")


def _content(path: Path) -> bytes:
    """A file's bytes, but for two files whose bytes cannot be the same."""
    if path.suffix == ".xlsx":
        # The archive names the system that made it, and its XML has that system's line ends.
        with zipfile.ZipFile(path) as book:
            return b"".join(map(book.read, book.namelist())).replace(b"\r\n", b"\n")
    if path.name == "anonymous.csv":
        # Every run shuffles its rows afresh.
        return b"".join(sorted(path.read_bytes().splitlines(keepends=True)))
    return path.read_bytes()


def _linux(*command: object, cwd: Path = ROOT) -> bytes:
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True)
    if done.returncode:
        sys.exit(f"{done.stderr.decode()}\n{command[0]} failed; its output is above.")
    return done.stdout


def main() -> None:
    steps = {step.__name__: step for step in (demo, job, tests)}
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--folder", type=Path, default=ROOT / ".wine_cache", help="where Wine's files are kept"
    )
    parser.add_argument("step", nargs="?", choices=[*steps, "run"])
    parser.add_argument("command", nargs=argparse.REMAINDER, help="for run, as: pytest -x FILE")
    options = parser.parse_args()
    if (options.step == "run") != bool(options.command):
        parser.error("give a command after `run`, and after no other step")
    options.folder.mkdir(parents=True, exist_ok=True)
    wine = Wine(options.folder.resolve())
    wine.set_up()
    if options.command:
        wine.run(*options.command)
    else:
        for name in [options.step] if options.step else steps:
            steps[name](wine)


if __name__ == "__main__":
    main()
