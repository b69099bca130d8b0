"""The mining service. Operators use it through the `veilmine-provider` command, in `cli/`.

A request passes through it in this order:

1. `server` listens, with the `certificates` of its `identity`, and `gate` admits each call.
2. `service` answers the calls. `uploads` stores a request in `storage/`, within the `quotas`.
3. `scheduling/` picks the next round, and opens it in a worker, which is a `child` process.
4. `rounds/` has a module for each kind of round, which computes the reply on `engines/`.

`groups` answers a group's calls. `failures`, `logs` and `monitoring` say what happened. `embedded`
is the same service for one client on its own machine.
"""
