import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psycopg
import pyarrow as pa
import pytest
import requests

from tests.fixtures.commands import run_command
from tests.fixtures.gateway import running_gateway

ROLES = {"bot": [], "other": [], "boss": ["admin", "approver"]}
AGENT_GUARDS = [
    {"type": "read_only"},
    {"type": "row_limit", "max_rows": 100},
    {"type": "pii_mask", "sensitive_columns": {"people.email": "null_out"}},
]
GROUPS = [
    {"name": "agents", "guards": AGENT_GUARDS, "search_path": ["app"]},
    {"name": "open", "guards": [], "search_path": ["app"]},
    {"name": "watched", "guards": [{"type": "human_approval", "tables": ["app.people"]}], "search_path": ["app"]},
]


def token(user):
    return f"the-long-token-of-{user}"


def user_config(name, **changes):
    login = {"password": f"{name}'s password", "tokens": [token(name)]}
    return {"name": name, **login, "roles": ROLES[name], "groups": [each["name"] for each in GROUPS], **changes}


class Site:
    """A server with users, its config file, and the table `app.people`."""

    def __init__(self, server, folder, people, pool):
        self.server, self.folder, self.people, self._pool = server, folder, people, pool
        self.url = f"http://{server.http}"

    def add_person(self, number):
        self.people.refresh().append(pa.table({"id": [number], "email": [f"{number}@mail.example"]}))

    def connect(self, user="bot", group="agents", **settings):
        connection = self.server.connect(group, user, password=f"{user}'s password")
        for name, value in settings.items():
            connection.execute(psycopg.sql.SQL(f"SET {name} = {{}}").format(value))
        return connection

    def ask(self, sql, parameters=None, user="bot", group="agents", **settings):
        with self.connect(user, group, **settings) as connection:
            return connection.execute(sql, parameters).fetchall()

    def ask_aside(self, *arguments, **options):
        return self._pool.submit(self.ask, *arguments, **options)

    def converse(self, conversation, *statements, **options):
        """Errors are part of a conversation."""
        with self.connect(conversation_id=conversation, **options) as connection:
            for statement in statements:
                with suppress(psycopg.Error):
                    connection.execute(*statement if isinstance(statement, tuple) else [statement])
        self.server.gateway.journal.flush()

    def request(self, method, path, user="boss", headers=None, **options):
        login = {"Authorization": f"Bearer {token(user)}"} if user else {}
        return requests.request(
            method, f"{self.url}/api/{path}", headers=login | (headers or {}), timeout=60, **options
        )

    def get(self, path, user="boss", **arguments):
        response = self.request("GET", path, user, params=arguments)
        assert response.ok, response.text
        return response.json()

    def command(self, *arguments):
        return run_command(self.folder, *arguments)


@pytest.fixture
def open_site(local_catalog, tmp_path, new_state):
    state = new_state(tmp_path)
    local_catalog.writer.create_namespace("app")
    rows = pa.table({"id": [1, 2], "email": ["1@mail.example", "2@mail.example"]})
    people = local_catalog.writer.create_table("app.people", rows.schema)
    people.append(rows)

    def start(**changes):
        usual = {"groups": GROUPS, "users": list(map(user_config, ROLES)), "cache": {"max_staleness": 0}}
        settings = {**local_catalog.config, **usual, "state": state, **changes}
        settings = {name: section for name, section in settings.items() if section is not None}
        (tmp_path / "lakegate.yaml").write_text(json.dumps(settings))
        stack.callback((pool := ThreadPoolExecutor()).shutdown, wait=False)
        return Site(stack.enter_context(running_gateway(tmp_path, settings)), tmp_path, people, pool)

    with ExitStack() as stack:
        yield start


@pytest.fixture
def site(open_site):
    return open_site()
