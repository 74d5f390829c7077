"""Embedded DuckDB. It reads Parquet files that the lake has chosen, and needs no extension download."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import duckdb
from pydantic import Field

from lakegate.config import Bytes, Count, Settings, format_bytes, validate
from lakegate.engines import EngineSetup, Translation
from lakegate.engines.duckdb.lending import Lender
from lakegate.engines.duckdb.macros import MACROS
from lakegate.engines.duckdb.remote import PROTOCOL, RemoteFiles
from lakegate.engines.duckdb.routines import Routines
from lakegate.engines.duckdb.scans import ScanWriter
from lakegate.engines.duckdb.scratch import Scratch
from lakegate.engines.duckdb.translation import DuckDBTranslation
from lakegate.engines.threads import Workers
from lakegate.lake.locations import is_local
from lakegate.sql.keywords import quote_text
from lakegate.sql.tree import Select

_MAX_IDLE_CONNECTIONS = 32
_WORKSHOP_SETTINGS = (
    "enable_progress_bar",
    "enable_progress_bar_print",
    "memory_limit",
    "parquet_metadata_cache",
    "enable_external_file_cache",
)
_USUAL_MEMORY_PERCENT = 80
_SETTINGS = {
    "TimeZone": "'UTC'",
    "Calendar": "'gregorian'",
    "ieee_floating_point_ops": "false",  # so that dividing by zero is an error
    "parquet_metadata_cache": "true",
    "python_enable_replacements": "false",
    "enable_geoparquet_conversion": "false",
    "enable_external_access": "false",
    "allowed_configs": f"[{', '.join(map(quote_text, _WORKSHOP_SETTINGS))}]",
    "lock_configuration": "true",
}


class Options(Settings):
    """Left out, DuckDB takes 80% of the machine's memory and all its cores."""

    memory_limit: Annotated[Bytes, Field(ge=16_000_000)] | None = None
    threads: Annotated[Count, Field(ge=1)] | None = None
    spill_directory: Path | None = None
    spill_limit: Bytes | None = None


def _describe(settings: Options) -> str:
    memory = format_bytes(settings.memory_limit) if settings.memory_limit else "one machine's memory"
    beyond = "fails" if settings.spill_limit == 0 else "spills to disk, slowly"
    return (
        "DuckDB inside the gateway. It starts in about a millisecond, and is quickest for lookups and for scans that"
        f" one machine can do. A join, sort or grouping that needs more than {memory} {beyond}."
    )


class DuckDB:
    is_embedded = True

    def __init__(self, options: dict[str, Any], setup: EngineSetup) -> None:
        settings = validate(Options, options)
        self.name = setup.name
        self.description = _describe(settings)
        self._scratch = Scratch(settings.spill_directory)
        self.scratch = self._scratch.path
        limits = {
            "memory_limit": f"{settings.memory_limit}B"
            if settings.memory_limit
            else f"{_USUAL_MEMORY_PERCENT // setup.processes}%",
            "threads": settings.threads,
            "max_temp_directory_size": settings.spill_limit is not None and f"{settings.spill_limit}B",
            "temp_directory": str(self.scratch),
        }
        fixed: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        self._database = duckdb.connect(config={name: value for name, value in limits.items() if value} | fixed)
        remote = RemoteFiles()
        self._database.register_filesystem(remote)
        self._confine([f"{PROTOCOL}://", *filter(is_local, setup.allowed_locations.prefixes)])
        self.routines = Routines(self._database)
        self.scans = ScanWriter(remote)
        self.lender = Lender()
        self.workers = Workers(f"engine-{setup.name}", setup.max_concurrency)
        self._idle: list[duckdb.DuckDBPyConnection] = []

    def _confine(self, directories: list[str]) -> None:
        for signature, body in MACROS.items():
            self._database.execute(f"CREATE MACRO {signature} AS {body}")
        for name, value in {"allowed_directories": f"[{', '.join(map(quote_text, directories))}]", **_SETTINGS}.items():
            self._database.execute(f"SET GLOBAL {name} = {value}")

    def translate(self, query: Select) -> Translation:
        return DuckDBTranslation(self, query)

    def check(self) -> str:
        with self.connection() as connection:
            ((memory, threads),) = connection.execute(
                "SELECT current_setting('memory_limit'), current_setting('threads')"
            ).fetchall()
        return f"DuckDB {duckdb.__version__}, with {memory} and {threads} threads"

    def ping(self) -> None:
        """It is up for as long as we are."""

    def connect(self) -> duckdb.DuckDBPyConnection:
        return self._database.cursor()

    @contextmanager
    def connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """One that is left in mid-result or by an error is not used again."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self.connect()
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        if len(self._idle) < _MAX_IDLE_CONNECTIONS:
            self._idle.append(connection)

    def close(self) -> None:
        self.workers.close()
        self._idle.clear()
        self._scratch.close()
