"""The one family of errors, and the notices that accompany a result."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from enum import StrEnum


class State(StrEnum):
    """SQLSTATE codes, named as in the PostgreSQL manual's appendix A."""

    SUCCESSFUL_COMPLETION = "00000"
    WARNING = "01000"
    CONNECTION_FAILURE = "08006"
    PROTOCOL_VIOLATION = "08P01"
    FEATURE_NOT_SUPPORTED = "0A000"
    CARDINALITY_VIOLATION = "21000"
    DATA_EXCEPTION = "22000"
    NUMERIC_VALUE_OUT_OF_RANGE = "22003"
    INVALID_DATETIME_FORMAT = "22007"
    DATETIME_FIELD_OVERFLOW = "22008"
    SUBSTRING_ERROR = "22011"
    DIVISION_BY_ZERO = "22012"
    INVALID_REGULAR_EXPRESSION = "2201B"
    INVALID_ARGUMENT_FOR_LOGARITHM = "2201E"
    INVALID_ARGUMENT_FOR_POWER_FUNCTION = "2201F"
    INVALID_ROW_COUNT_IN_LIMIT_CLAUSE = "2201W"
    INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE = "2201X"
    CHARACTER_NOT_IN_REPERTOIRE = "22021"
    INVALID_PARAMETER_VALUE = "22023"
    INVALID_ESCAPE_SEQUENCE = "22025"
    INVALID_TEXT_REPRESENTATION = "22P02"
    INVALID_BINARY_REPRESENTATION = "22P03"
    BAD_COPY_FILE_FORMAT = "22P04"
    NOT_NULL_VIOLATION = "23502"
    ACTIVE_SQL_TRANSACTION = "25001"
    READ_ONLY_SQL_TRANSACTION = "25006"
    NO_ACTIVE_SQL_TRANSACTION = "25P01"
    IN_FAILED_SQL_TRANSACTION = "25P02"
    INVALID_SQL_STATEMENT_NAME = "26000"
    INVALID_AUTHORIZATION_SPECIFICATION = "28000"
    INVALID_PASSWORD = "28P01"
    DEPENDENT_OBJECTS_STILL_EXIST = "2BP01"
    INVALID_CURSOR_NAME = "34000"
    INVALID_SAVEPOINT_SPECIFICATION = "3B001"
    INVALID_CATALOG_NAME = "3D000"
    INVALID_SCHEMA_NAME = "3F000"
    SERIALIZATION_FAILURE = "40001"
    STATEMENT_COMPLETION_UNKNOWN = "40003"
    INSUFFICIENT_PRIVILEGE = "42501"
    SYNTAX_ERROR = "42601"
    INVALID_NAME = "42602"
    DUPLICATE_COLUMN = "42701"
    AMBIGUOUS_COLUMN = "42702"
    UNDEFINED_COLUMN = "42703"
    UNDEFINED_OBJECT = "42704"
    DUPLICATE_OBJECT = "42710"
    DUPLICATE_ALIAS = "42712"
    AMBIGUOUS_FUNCTION = "42725"
    GROUPING_ERROR = "42803"
    DATATYPE_MISMATCH = "42804"
    WRONG_OBJECT_TYPE = "42809"
    CANNOT_COERCE = "42846"
    UNDEFINED_FUNCTION = "42883"
    UNDEFINED_TABLE = "42P01"
    UNDEFINED_PARAMETER = "42P02"
    DUPLICATE_CURSOR = "42P03"
    DUPLICATE_PREPARED_STATEMENT = "42P05"
    DUPLICATE_SCHEMA = "42P06"
    DUPLICATE_TABLE = "42P07"
    AMBIGUOUS_ALIAS = "42P09"
    INVALID_COLUMN_REFERENCE = "42P10"
    INVALID_TABLE_DEFINITION = "42P16"
    INVALID_OBJECT_DEFINITION = "42P17"
    INDETERMINATE_DATATYPE = "42P18"
    WINDOWING_ERROR = "42P20"
    INSUFFICIENT_RESOURCES = "53000"
    OUT_OF_MEMORY = "53200"
    TOO_MANY_CONNECTIONS = "53300"
    CONFIGURATION_LIMIT_EXCEEDED = "53400"
    PROGRAM_LIMIT_EXCEEDED = "54000"
    STATEMENT_TOO_COMPLEX = "54001"
    OBJECT_NOT_IN_PREREQUISITE_STATE = "55000"
    OBJECT_IN_USE = "55006"
    CANT_CHANGE_RUNTIME_PARAM = "55P02"
    QUERY_CANCELED = "57014"
    ADMIN_SHUTDOWN = "57P01"
    CANNOT_CONNECT_NOW = "57P03"
    SYSTEM_ERROR = "58000"
    IO_ERROR = "58030"
    UNDEFINED_FILE = "58P01"
    INTERNAL_ERROR = "XX000"
    DATA_CORRUPTED = "XX001"


CONTEXT_MARK = "\x1f"
"""Parts the message from its context, in an error that an engine raises for us."""


class LakegateError(Exception):
    """An error that carries the reply it deserves. `position` is an offset into the statement's text."""

    context: str | None = None
    """Where in the data it arose, such as the line and column of a COPY."""

    def __init__(
        self,
        sqlstate: str,
        message: str,
        *,
        detail: str | None = None,
        hint: str | None = None,
        position: int | None = None,
    ) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate
        self.message = message
        self.detail = detail
        self.hint = hint
        self.position = position

    def __str__(self) -> str:
        return "\n".join(part for part in (self.message, self.detail, self.hint, self.context) if part)


class Unsupported(LakegateError):
    """Valid SQL that lakegate, or one engine, cannot answer as PostgreSQL would."""

    def __init__(self, construct: str, *, hint: str | None = None, position: int | None = None) -> None:
        super().__init__(State.FEATURE_NOT_SUPPORTED, f"{construct} is not supported", hint=hint, position=position)
        self.construct = construct


def raised_for_us(sqlstate: str, text: str) -> LakegateError:
    """The error that our SQL has had an engine raise."""
    message, _, context = text.partition(CONTEXT_MARK)
    error = Unsupported(message) if sqlstate == State.FEATURE_NOT_SUPPORTED else LakegateError(sqlstate, message)
    error.context = context or None
    return error


class EngineDown(LakegateError):
    """An engine cannot be reached, refuses our login or is shutting down, whatever the statement.

    It is not of class 08 or 28, which would tell a client that its own connection or login has failed.
    """

    def __init__(self, engine: str, what: str, hint: str | None = None) -> None:
        super().__init__(State.SYSTEM_ERROR, f'engine "{engine}" {what}', hint=hint)
        self.what = what


class Refusal(LakegateError):
    """A guard said no."""

    def __init__(self, guard: str, sqlstate: str, reason: str, hint: str) -> None:
        super().__init__(sqlstate, f"{guard}: {reason}", detail=f'Refused by the guard "{guard}".', hint=hint)
        self.guard = guard
        self.reason = reason


class Cancelled(LakegateError):
    def __init__(self, cause: str = "user request") -> None:
        super().__init__(State.QUERY_CANCELED, f"canceling statement due to {cause}")
        self.cause = cause


KeyPath = tuple[str | int, ...]


class ConfigError(Exception):
    """A wrong setting. `key` leads to it from the top of the file, or from the component that raised it."""

    def __init__(self, message: str, key: KeyPath = ()) -> None:
        super().__init__(message)
        self.message = message
        self.key = key

    def under(self, *prefix: str | int) -> "ConfigError":
        return ConfigError(self.message, (*prefix, *self.key))


@dataclass(frozen=True, slots=True)
class Notice:
    message: str
    hint: str | None = None
    severity: str = "WARNING"
    sqlstate: str = State.WARNING
    is_cut: bool = False
    """It says that the result lacks some of its rows."""
    approval_id: str | None = None
    """It says that the statement waits for this request."""

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` most likely meant.

    >>> nearest("read_onyl", ["row_limit", "read_only"])
    'read_only'
    """
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.6)
    return by_folded[matches[0]] if matches else None


def stopping() -> LakegateError:
    return LakegateError(State.ADMIN_SHUTDOWN, "terminating connection because the server is stopping")


def too_deeply_nested() -> LakegateError:
    hint = "Compute an inner expression in a subquery, and refer to it by name."
    return LakegateError(State.STATEMENT_TOO_COMPLEX, "the statement is too deeply nested", hint=hint)


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    match = nearest(name, known)
    return match and f'Did you mean "{match}"?'
