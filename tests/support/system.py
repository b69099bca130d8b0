"""What tests ask of the system, on Windows as elsewhere, without the product's own calls."""

import os
import signal
import subprocess
import sys

IS_WINDOWS = sys.platform == "win32"
# The options of `Popen` for a process with a terminal of its own, as far as Ctrl-C goes.
OWN_TERMINAL = (
    {"creationflags": subprocess.CREATE_NO_WINDOW} if IS_WINDOWS else {"start_new_session": True}
)
# Only a process of the same console can send Ctrl-C to it.
_CTRL_C = """
import sys, win32api, win32console
win32console.FreeConsole()
win32console.AttachConsole(int(sys.argv[1]))
win32api.SetConsoleCtrlHandler(None, True)
win32console.GenerateConsoleCtrlEvent(win32console.CTRL_C_EVENT, 0)
"""


def press_ctrl_c(process):
    """Interrupt all that shares the terminal of a process started with `OWN_TERMINAL`."""
    if IS_WINDOWS:
        subprocess.run([sys.executable, "-c", _CTRL_C, str(process.pid)], check=True)
    else:
        os.killpg(process.pid, signal.SIGINT)


def is_private(path):
    """Whether only its owner, and on Windows the system, has any access to a file or folder."""
    if not IS_WINDOWS:
        return path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600)
    import win32api
    import win32security

    descriptor = win32security.GetFileSecurity(str(path), win32security.DACL_SECURITY_INFORMATION)
    entries = descriptor.GetSecurityDescriptorDacl()
    admitted = {str(entries.GetAce(at)[-1]) for at in range(entries.GetAceCount())}
    token = win32security.OpenProcessToken(win32api.GetCurrentProcess(), win32security.TOKEN_QUERY)
    user, _ = win32security.GetTokenInformation(token, win32security.TokenUser)
    return admitted == {str(user), str(win32security.ConvertStringSidToSid("S-1-5-18"))}
