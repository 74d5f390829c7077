"""`lakegate serve`"""

import asyncio
import logging
import resource
import secrets
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

import uvloop

from lakegate.cli.child import Child
from lakegate.cli.collector import collect_sparingly
from lakegate.cli.signals import Signals
from lakegate.cli.startup import open_gateway
from lakegate.compaction.procedures import MaintenanceProcedures
from lakegate.config import Address, ConfigFile
from lakegate.engines.remote.drivers import require_driver
from lakegate.errors import ConfigError
from lakegate.gateway import Gateway
from lakegate.gateway.draining import drain
from lakegate.health.metrics import offer_metrics
from lakegate.health.monitor import monitoring
from lakegate.health.system_tables import offer_system_tables
from lakegate.journal import logs
from lakegate.proxy.admin import serve_admin
from lakegate.proxy.api import api_routes
from lakegate.proxy.console import console_routes
from lakegate.proxy.mcp.endpoint import McpEndpoint
from lakegate.proxy.peers import serve_peers
from lakegate.proxy.ports import Port, bind, cannot_listen
from lakegate.proxy.postgres.server import serve_postgres
from lakegate.proxy.trino_events import TrinoEvents

log = logging.getLogger(__name__)

_WAITING_THREADS = 64  # they mostly wait for the state, and logins must not queue behind that

_EXTRAS = {"mysql": "mysql_mimic", "flight": "google.protobuf", "trino": "orjson"}  # each front end's library

Addresses = dict[str, Address]
Announce = Callable[[Gateway, Addresses], None]


@dataclass(frozen=True)
class Post:
    """Which of a supervisor's workers this process is, and the addresses that it shares with the others, by port."""

    family: str = field(default_factory=lambda: secrets.token_hex(8))
    index: int = 0
    addresses: Mapping[str, str] = field(default_factory=dict)


@asynccontextmanager
async def listen(gateway: Gateway, post: Post | None = None) -> AsyncIterator[Addresses]:
    """Open every front end. Gives their addresses as they were bound."""

    async def open_port(
        name: str, address: Address, serve: Callable[..., AbstractAsyncContextManager[Address]]
    ) -> None:
        port: Port = address
        try:
            if shared := own.addresses.get(name):
                port = await asyncio.to_thread(bind, Address.parse(shared), is_shared=True)
            bound[name] = await stack.enter_async_context(serve(port, gateway))
        except OSError as error:
            raise ConfigError(cannot_listen(address, error), ("listen", name)) from None

    own, wanted, bound = post or Post(), gateway.config.listen, Addresses()
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(gateway.fleet.working())
        stack.enter_context(closing(MaintenanceProcedures(gateway)))
        offer_system_tables(gateway)
        offer_metrics(gateway.journal)
        if address := gateway.config.peer_address:
            address = address._replace(port=address.port and address.port + own.index)
            await open_port("peers", address, partial(serve_peers, family=own.family, worker=own.index))
            del bound["peers"]  # it is not for clients
        await open_port("postgres", wanted.postgres, serve_postgres)
        mcp = McpEndpoint(gateway)
        routes = [*console_routes(), *api_routes(gateway), *mcp.routes, TrinoEvents(gateway).route]
        await open_port("http", wanted.http, partial(serve_admin, routes=routes, worker=own.index))
        await stack.enter_async_context(mcp.running())  # it ends first, so that no call holds up the port's closing
        for name, address in wanted:
            if address and name in _EXTRAS and (name in own.addresses or own.index == 0):
                await open_port(name, address, _extra_front_end(name).serve)
        yield bound


def _extra_front_end(name: str) -> ModuleType:
    try:
        require_driver(_EXTRAS[name], name)
    except ConfigError as error:
        raise ConfigError(error.message, ("listen", name)) from None
    return import_module(f"lakegate.proxy.{name}.server")


async def reload_config(gateway: Gateway, path: Path, follow: Callable[[], Awaitable[None]]) -> None:
    file = ConfigFile(path)
    try:
        gateway.reload(await asyncio.to_thread(lambda: gateway.prepare_reload(file.load())))
    except ConfigError as error:
        log.error("the old config stays in force: %s", file.describe(error))
    except Exception:
        log.exception("the old config stays in force")
    else:
        logs.configure(gateway.access.config.logging)
        await follow()
        print(f"Reloaded {path}.", flush=True)


def announce_ports(gateway: Gateway, addresses: Addresses) -> None:
    ports = ", ".join(f"{name} on {address}" for name, address in addresses.items())
    print(f"lakegate is listening: {ports}. Databases: {', '.join(gateway.access.groups)}", flush=True)


def _allow_many_connections() -> None:
    """A process commonly starts with room for 1,024 open files, and may take far more."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS says that there is no limit, and has one
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def run_server(path: Path, announce: Announce = announce_ports, post: Post | None = None) -> None:
    async def serve(gateway: Gateway) -> None:
        def follow_config() -> Awaitable[None]:
            return sidecar.follow(is_wanted=gateway.access.config.maintenance.in_serve and not (post and post.index))

        signals, sidecar = (
            Signals(is_supervised=bool(post)),
            Child("the worker", ["worker", "--config", str(path), "--child"]),
        )
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_WAITING_THREADS))
        async with listen(gateway, post) as addresses:
            collector = asyncio.create_task(collect_sparingly())
            announce(gateway, addresses)
            await follow_config()
            with monitoring(gateway, asyncio.get_running_loop()):
                while (received := await signals.next()) == signal.SIGHUP:
                    await reload_config(gateway, path, follow_config)
            sidecar_stopped = asyncio.create_task(sidecar.stop())
            if received == signal.SIGTERM:
                await signals.unless_hurried(drain(gateway))
        collector.cancel()
        await sidecar_stopped

    _allow_many_connections()
    with open_gateway(path) as gateway:
        gateway.access.require_fit(gateway.lake)
        uvloop.run(serve(gateway))
