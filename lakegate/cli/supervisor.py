"""`lakegate serve` with `workers`: this process holds the ports, and its children serve them."""

import asyncio
import json
import secrets
import signal
from contextlib import ExitStack
from pathlib import Path

from lakegate.cli.child import DRAIN, RELOAD, Child
from lakegate.cli.signals import Signals
from lakegate.config import Config
from lakegate.errors import ConfigError
from lakegate.proxy.ports import address_of, cannot_listen, reserve

_SHARED = ("postgres", "http", "mysql", "trino")  # gRPC binds its port itself, so Flight is the first worker's


async def supervise(path: Path, config: Config) -> int:
    """Gives the exit status. A worker that cannot start at first has said why, and ends them all."""
    signals = Signals()
    family, workers = secrets.token_hex(8), list[Child]()
    try:
        with ExitStack() as held:
            ports = {name: _hold_port(name, config, held) for name in _SHARED if getattr(config.listen, name)}
            for index in range(config.workers):
                post = json.dumps({"family": family, "index": index, "addresses": ports})
                arguments = ["serve", "--config", str(path), "--post", post]
                workers.append(Child(f"worker {index}", arguments, is_heard=index == 0))
            if not await _start(workers):
                return 1
            while (received := await signals.next()) == signal.SIGHUP:
                for worker in workers:
                    worker.tell(RELOAD)
        if received == signal.SIGTERM:
            await signals.unless_hurried(asyncio.gather(*(each.finish(DRAIN) for each in workers)))
        return 0
    finally:
        await asyncio.gather(*(worker.stop() for worker in workers))


def _hold_port(name: str, config: Config, held: ExitStack) -> str:
    """Only the workers listen, each once it is ready, so that no client waits for one that is down."""
    wanted = getattr(config.listen, name)
    try:
        return str(address_of(wanted, held.enter_context(reserve(wanted)).getsockname()))
    except OSError as error:
        raise ConfigError(cannot_listen(wanted, error), ("listen", name)) from None


async def _start(workers: list[Child]) -> bool:
    """The first goes alone, so that a fault in the config is told once."""
    first, *others = workers
    greeting = await first.start_and_hear()
    if greeting and all(await asyncio.gather(*(each.start_and_hear() for each in others))):
        print(greeting, flush=True)
        return True
    return False
