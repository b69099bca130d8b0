"""Outside `veilmine_common.system`, the source does nothing that mypy allows and Windows breaks."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SYSTEM = ROOT / "common/veilmine_common/system"
# Each name, and what to use in its place.
INSTEAD = {
    "chmod": "files.staged(private=True)",
    "fsync": "system.sync_file",
    "hardlink_to": "files.locked",
    "os.link": "files.locked",
    "pass_fds": "processes.take_pipes",
    "start_new_session": "system.APART_FROM_TERMINAL",
}


def faults_in(source):
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        function = ast.unparse(call.func)
        name, keywords = (
            function.rpartition(".")[2],
            {each.arg: each.value for each in call.keywords},
        )
        texts = [each.value for each in call.args if isinstance(each, ast.Constant)]
        for used in INSTEAD.keys() & {function, name, *keywords}:
            yield call.lineno, f"use {INSTEAD[used]}"
        if name in ("mkdir", "touch") and (texts or "mode" in keywords):
            yield call.lineno, "use files.make_private_folder or files.touch_private"
        if any(str(text).startswith("/dev/") for text in texts):
            yield call.lineno, "Windows has no /dev"
        # An archive's `open` takes the mode second, and gives bytes.
        is_text = function == "open" or (name == "open" and len(texts) == len(call.args))
        modes = set(texts) if is_text else set()
        writes = function.endswith(".write_text") or modes & {"w", "a", "x", "w+", "r+"}
        reads = name == "read_text" or "r" in modes or (name == "open" and not call.args)
        if (reads or writes) and "encoding" not in keywords and "utf-8" not in texts:
            yield call.lineno, "name the encoding"
        if writes and "newline" not in keywords:
            yield call.lineno, 'give newline=""'


def test_the_source_leaves_the_systems_differences_to_one_package():
    paths = (
        path for top in ("client", "common", "provider") for path in (ROOT / top).rglob("*.py")
    )
    faults = [
        f"{path.relative_to(ROOT)}:{line}: {advice}"
        for path in paths
        if path.parent != SYSTEM
        for line, advice in faults_in(path.read_bytes())
    ]
    assert faults == []


@pytest.mark.parametrize(
    "line",
    [
        "os.link(a, b)",
        "folder.mkdir(mode=0o700)",
        "Popen(command, start_new_session=True)",
        "Path('/dev/stdin')",
        "path.read_text()",
        "path.open()",
        "path.write_text(text, 'utf-8')",
        "path.open('w', newline='')",
    ],
)
def test_each_kind_of_fault_is_found(line):
    assert len(list(faults_in(line))) == 1
