"""Statements in other dialects that sqlglot would never finish, or would crash on."""

import pytest

from lakegate.errors import LakegateError
from lakegate.sql.dialects import to_postgres
from lakegate.sql.dialects.overheard import understand
from tests.answers.generator import nested


@pytest.mark.parametrize(
    ("dialect", "form"),
    [
        ("mysql", "date(#)"),
        ("mysql", "locate(#, a, b)"),
        ("trino", "timestamp(#)"),
        ("spark", "struct(#)"),
        ("spark", "decode(#, 1, 2, 3, 4)"),
        ("snowflake", "div0(a, #)"),
        ("snowflake", "zeroifnull(#)"),
    ],
)
def test_nesting_that_doubles_the_work_is_refused(dialect, form):
    with pytest.raises(LakegateError) as caught:
        to_postgres(f"SELECT {nested(form, 'a', 16)}", dialect)
    assert caught.value.sqlstate == "54001"


def test_calls_side_by_side_and_a_chain_of_defaults_do_not_double():
    assert to_postgres(f"SELECT {', '.join(['zeroifnull(a)'] * 100)}", "snowflake").count("CASE") == 100
    assert to_postgres(f"SELECT {nested('decode(a, 1, 2, #)', 'b', 12)}", "snowflake").count("CASE") == 12


@pytest.mark.parametrize("sql", ["SELECT 1 FROM t" + " JOIN t" * 60, "SELECT var_map(a)", "SELECT json_query(a)"])
def test_a_statement_overheard_from_trino_is_passed_over(sql):
    assert understand(sql, None, str) == []


@pytest.mark.parametrize(
    ("dialect", "call"), [("mysql", "date_add(a)"), ("spark", "map(a)"), ("trino", "element_at(a)")]
)
def test_a_missing_argument_is_a_syntax_error(dialect, call):
    with pytest.raises(LakegateError) as caught:
        to_postgres(f"SELECT {call}", dialect)
    assert (caught.value.sqlstate, caught.value.hint) == ("42601", "Check the arguments of each function.")
