import re
from pathlib import Path

import pytest
import requests

from lakegate.gateway.credentials import Verifier
from lakegate.journal import stories
from lakegate.proxy.api import ENDPOINTS
from tests.console.conftest import token, user_config
from tests.waiting import eventually


@pytest.fixture(params=["sqlite", "postgres"])
def state_kind(request):
    return request.param


def test_every_endpoint_needs_a_login_refuses_other_sites_and_is_documented(site):
    manual = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").rglob("*.md"))
    for method, path, _, role in ENDPOINTS:
        assert f"`{method} {path}`" in manual
        path = re.sub(r"{.*?}", "x", path.removeprefix("/api/"))
        assert site.request(method, path, None).status_code == 401
        for foreign in ({"Origin": "http://site.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
            assert site.request(method, path, headers=foreign).status_code == 403
        assert site.request(method, path).status_code in (200, 400, 404)
        assert not role or site.request(method, path, "bot").status_code == 403


def test_a_pass_ends_with_what_it_was_issued_for(open_site):
    site = open_site(users=[user_config("bot"), user_config("boss", password=str(Verifier.of("é", b"salt" * 4)))])

    def log_in(**body):
        response = site.request("POST", "login", None, json=body)
        return response.json()["token"] if response.ok else response.status_code

    def holder(issued, method="GET", path="me"):
        return site.request(method, path, None, {"Authorization": f"Bearer {issued}"}).json().get("name")

    verifier = site.server.gateway.access.directory.password("boss")
    wrong = [{"user": "boss", "password": verifier}, {"user": "nobody"}, {"token": "x"}, {}, {"user": 1}]
    assert [log_in(**each) for each in wrong] == [401, 401, 401, 400, 400]
    passes = [
        log_in(user="boss", password="é"),
        log_in(user="bot", password="bot's password"),
        log_in(token=token("bot")),
    ]
    assert list(map(holder, passes)) == ["boss", "bot", "bot"]
    holder(passes[0], "POST", "logout")
    site.server.reload(users=[user_config("bot", password="new")])
    assert list(map(holder, passes)) == [None, None, "bot"]


def test_users_see_only_their_own(site):
    site.converse("shared", "SELECT 'mine' FROM people", agent_id="a")
    site.converse("shared", "SELECT 'theirs', 2", user="other", agent_id="their agent")
    site.converse("theirs", "SELECT 'theirs', 2", user="other")
    site.ask_aside("SELECT 'theirs' FROM people", user="other", group="watched")
    (running,) = eventually(lambda: [each for each in site.get("running") if each["state"] == "held"])
    for path in ("queries", "queries.csv", "overview", "shapes", "conversations", "conversation?id=shared", "running"):
        assert re.search(r"their|\?, \?", site.request("GET", path).text), path
        assert not re.search(r"their|\?, \?|other", site.request("GET", path, "bot").text), path
    assert site.get("queries", "bot", user_name="other")["queries"] == []
    theirs = site.get("queries", "other")["queries"][0]["query_id"]
    hidden = [
        f"queries/{theirs}",
        "conversation?id=theirs",
        f"queries/{theirs}/run",
        f"running/{running['query_id']}/cancel",
    ]
    methods = ("GET", "GET", "POST", "POST")
    assert {site.request(*each, "bot").status_code for each in zip(methods, hidden, strict=True)} == {404}


@pytest.mark.parametrize("searched", [3, 1000])
def test_paging_finds_each_match_once(site, monkeypatch, searched):
    monkeypatch.setattr(stories, "MAX_SEARCHED", searched)
    site.converse(
        "c", *(f"SELECT {number}, '{'Needle%' * (number % 7 == 0)}'" for number in range(30)), "SELEC needle%"
    )

    def found(**filters):
        page, texts = {"next": None}, []
        while True:
            page = site.get("queries", limit=2, before=page["next"], **filters)
            texts += [each["sql"] for each in page["queries"]]
            if not page["next"]:
                return texts

    needles = [f"SELECT {number}, 'Needle%'" for number in (28, 21, 14, 7, 0)]
    assert found(text="needle%") == ["SELEC needle%", *needles]
    assert found(text="needle%", status="ok", conversation_id="c", user_name="bot") == needles
    assert found(status="failed") == ["SELEC needle%"]
    assert len(found()) == 31
    assert found(min_ms=10**6) == found(agent_id="nobody") == found(text="n_edle") == []


def test_conversations_and_their_steps_are_paged(site):
    for name in "abca":
        site.converse(name, f"SELECT '{name}'")
    pages = [site.get("conversations", limit=2, offset=offset) for offset in (0, 2)]
    assert [([each["conversation_id"] for each in page["conversations"]], page["has_more"]) for page in pages] == [
        (["a", "c"], True),
        (["b"], False),
    ]
    pages = [site.get("conversation", id="a", limit=1, offset=offset) for offset in (0, 1)]
    assert [(page["statements"], page["steps"][0]["cached"], page["has_more"]) for page in pages] == [
        (2, False, True),
        (2, True, False),
    ]


def test_bad_arguments_are_named(site):
    for path, message in {
        "overview?range=1y": "range must be one of",
        "queries?limit=501": "limit must be a whole number from 0 to 500",
        "queries?min_ms=-1": "min_ms must be a whole number",
        "queries?before=x": "before must be",
        "queries?text=%00": "text holds a NUL",
        "shapes?order=1": "order must be one of",
        "conversation": "id is missing",
    }.items():
        response = site.request("GET", path)
        assert response.status_code == 400
        assert message in response.json()["error"]
    assert site.request("POST", "approvals/x/approve", data="[" * 20_000).json()["sqlstate"] == "54000"


def test_the_pages_forbid_inline_scripts_and_frames(site):
    response = requests.get(site.url, timeout=60)
    assert {"script-src 'self'", "frame-ancestors 'none'"} < set(
        response.headers["Content-Security-Policy"].split("; ")
    )
    assert requests.get(site.url, headers={"If-None-Match": response.headers["ETag"]}, timeout=60).status_code == 304
