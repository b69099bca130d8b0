"""`veilmine-provider serve`: putting a standing provider together from its options."""

import argparse
import logging
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from functools import partial

from veilmine_common import system
from veilmine_common.errors import InputError
from veilmine_common.protocol.invite import Address
from veilmine_common.spark.master import DEFAULT_MASTER, Master
from veilmine_common.spark.session import spark_home
from veilmine_provider.certificates import Certificates
from veilmine_provider.limits import ProviderLimits, parse_limit
from veilmine_provider.logs import log, log_as_json
from veilmine_provider.monitoring import health_handler, publishing
from veilmine_provider.scheduling.workers import WorkerRunner, memory_limit_mb
from veilmine_provider.server import Provider, listening
from veilmine_provider.storage.state import StateDirectory

_STOP_SECONDS = 5


def serve(options: argparse.Namespace) -> None:
    limits, listen = parse_limits(options.limit), Address.parse(options.listen)
    master = Master.parse(DEFAULT_MASTER if options.spark is None else options.spark)
    if options.spark is not None:
        # The operator should hear what is missing before a tenant does.
        spark_home()
    if bool(options.certificate) != bool(options.certificate_key):
        raise InputError("Give both --certificate and --certificate-key, or neither.")
    state = StateDirectory(options.state, options.keys)
    public = options.certificate and (options.certificate_key, options.certificate)
    identity = state.identity()

    log_as_json()
    if system.IS_WINDOWS:
        log("only for trials", logging.WARNING, reason="Serve real tenants from Linux or macOS.")
    with ExitStack() as stack:
        store = stack.enter_context(state.locked_for_serving())
        certificates = Certificates(identity, state.keys_directory, store.clock.date, public)
        provider = Provider(store, limits, partial(WorkerRunner, master), [certificates.refresh])
        handlers = [provider.gate.handler(), health_handler(provider.is_healthy)]
        address = stack.enter_context(listening(handlers, certificates.credentials(), listen))
        metrics = None
        if options.metrics != "off":
            wanted = options.metrics and Address.parse(options.metrics, "--metrics")
            metrics = str(stack.enter_context(publishing(provider, certificates, wanted)))
        stack.enter_context(provider.working(_STOP_SECONDS))
        with suppress(KeyboardInterrupt):
            where = {"address": str(address), "state": str(state.directory.resolve())}
            log("listening", **where, metrics=metrics, limits=asdict(limits))
            print(f"Listening on {address}", flush=True)
            # On Windows, Ctrl-C does not end a wait for a lock or an event.
            while True:
                time.sleep(0.25)
        # A second signal cuts the drain short.
        with suppress(KeyboardInterrupt):
            provider.drain()
    log("stopped")


def parse_limits(settings: list[str]) -> ProviderLimits:
    """Return the limits that `--limit NAME=VALUE` settings give, with the defaults worked out."""
    chosen = dict(map(parse_limit, settings))
    limits = ProviderLimits(**chosen)
    if "workers_per_tenant" not in chosen:
        # One worker stays for the others, so that no tenant can hold them all.
        share = min(limits.workers_per_tenant, max(limits.workers - 1, 1))
        limits = replace(limits, workers_per_tenant=share)
    return replace(limits, round_memory_mb=memory_limit_mb(limits))
