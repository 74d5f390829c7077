"""A lakegate command as a child process, which is started again if it ends.

The child takes orders as lines on its standard input, which is a pipe from its parent. A signal would end a child that
is still starting. The system closes that pipe however the parent ends, so no child is left behind.
"""

import asyncio
import logging
import sys
import time
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

log = logging.getLogger(__name__)

RELOAD, DRAIN = b"reload\n", b"drain\n"
STOP_SECONDS = 30
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 60


class Child:
    def __init__(self, title: str, arguments: list[str], *, is_heard: bool = True) -> None:
        """If it `is_heard`, what it prints is printed."""
        self._title, self._is_heard = title, is_heard
        self._command = [sys.executable, "-P", "-m", "lakegate", *arguments]
        self._process: Process | None = None
        self._keeper: asyncio.Task[None] | None = None

    async def follow(self, *, is_wanted: bool) -> None:
        """Starts or stops it, or has it read the config again."""
        if not is_wanted:
            await self.stop()
        elif self._keeper is None:
            self._keeper = asyncio.create_task(self._keep_running())
        else:
            self.tell(RELOAD)

    async def start_and_hear(self) -> str:
        """Gives the first line that it prints. That is empty if it has ended, and then it is not started again."""
        process = await self._spawn()
        assert process.stdout
        if greeting := (await process.stdout.readline()).decode().rstrip():
            self._keeper = asyncio.create_task(self._keep_running())
        return greeting

    def tell(self, order: bytes) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(order)

    async def finish(self, order: bytes) -> None:
        """Gives it its last order, and waits until it has ended."""
        await self._stop_keeping()
        if process := self._process:
            self.tell(order)
            await self._hear_out(process)

    async def stop(self) -> None:
        await self._stop_keeping()
        process, self._process = self._process, None
        if process and process.stdin:
            process.stdin.close()
            try:
                await asyncio.wait_for(self._hear_out(process), STOP_SECONDS)
            except TimeoutError:
                with suppress(ProcessLookupError):
                    process.kill()

    async def _stop_keeping(self) -> None:
        keeper, self._keeper = self._keeper, None
        if keeper:
            keeper.cancel()
            await asyncio.wait([keeper])

    async def _spawn(self) -> Process:
        # In a session of its own, it does not get the Ctrl-C that is meant for its parent.
        self._process = await asyncio.create_subprocess_exec(
            *self._command, stdin=PIPE, stdout=PIPE, start_new_session=True
        )
        return self._process

    async def _hear_out(self, process: Process) -> int:
        while process.stdout and (output := await process.stdout.read(2**16)):
            if self._is_heard:
                sys.stdout.buffer.write(output)
                sys.stdout.buffer.flush()
        return await process.wait()

    async def _keep_running(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            started = time.monotonic()
            try:
                what = f"ended with status {await self._hear_out(self._process or await self._spawn())}"
            except OSError as error:
                what = f"could not start ({error})"
            self._process = None
            pause = _FIRST_PAUSE if time.monotonic() - started > _LONGEST_PAUSE else pause
            log.error("%s %s, and starts again in %d s", self._title, what, pause)
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)
