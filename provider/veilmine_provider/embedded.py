"""A provider for one client on the same machine, with keys that never touch the disk.

It prints its invite on one line, and serves until its standard input closes. The system
closes that pipe however the client ends, so no provider is left behind.
"""

import gc
import os
import secrets
import sys


def main() -> None:
    """With the argument `native`, it gets that engine ready while the client reads its file."""
    is_for_native = sys.argv[1:] == ["native"]
    # The owner waits for every import, and collecting among them takes a tenth of that time.
    gc.disable()
    if is_for_native:
        # numba would load SciPy's linear algebra, which no miner uses.
        sys.modules["scipy"] = None  # type: ignore[assignment]

    from veilmine_common.address import Address
    from veilmine_provider.identity import Identity
    from veilmine_provider.server import serving
    from veilmine_provider.state import new_token

    identity, token = Identity.generate(), new_token()

    def tenant_of(offered: str) -> str | None:
        return "owner" if secrets.compare_digest(offered.encode(), token.encode()) else None

    with serving(identity, tenant_of, Address("127.0.0.1", 0)) as address:
        print(f"\n{identity.invite(address, token).to_json(indent=None)}", flush=True)
        if is_for_native:
            from veilmine_common.miners.kernel import prepare_to_load

            prepare_to_load()
        gc.freeze()
        gc.enable()
        sys.stdin.buffer.read()
    # An orderly exit would wait for a running job, whose result nobody wants now.
    os._exit(0)


if __name__ == "__main__":
    main()
