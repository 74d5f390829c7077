"""The console in a real Chromium."""

import csv
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
import pytest
from playwright.sync_api import expect

from tests.console.conftest import token, user_config
from tests.servers.browser import chromium
from tests.waiting import eventually

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A script error, a dialog or a breach of the content security policy fails the test."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        yield page
    assert faults == []


def log_in(page, site, user, address=""):
    page.goto(f"{site.url}/#/{address}")
    page.get_by_label("User").fill(user)
    page.get_by_label("Password").fill(f"{user}'s password")
    page.get_by_role("button", name="Log in").click()
    expect(page.locator(".page")).to_be_visible()


def visit(page, title):
    (entry := page.locator("aside nav a", has_text=title)).click()
    expect(entry).to_have_attribute("aria-current", "page")


def figure(page, label):
    return page.locator(".tile", has=page.get_by_text(label, exact=True)).locator(".figure")


def test_a_login_is_needed_and_can_end(page, site):
    site.converse("mine", "SELECT 1")
    site.converse("theirs", "SELECT 2", user="other")
    page.goto(site.url)
    page.get_by_label("User").fill("bot")
    page.get_by_label("Password").fill("wrong")
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("alert")).to_have_text('password authentication failed for user "bot"')

    log_in(page, site, "bot", "conversations")
    expect(page.locator("tbody a")).to_have_text(["mine"])
    expect(page.get_by_role("link", name="Tables")).to_have_count(0)
    page.reload()
    page.get_by_role("button", name="Log out").click()
    page.get_by_label("Or a token").fill(token("boss"))
    page.get_by_role("button", name="Log in").click()
    expect(page.locator("tbody a")).to_have_text(["theirs", "mine"])
    assert page.context.cookies() == []

    site.server.reload(users=[user_config("boss", tokens=[])])
    page.get_by_role("link", name="Queries").click()
    expect(page.get_by_role("button", name="Log in")).to_be_visible()


def test_every_page_opens_with_no_users_and_no_traffic(page, open_site):
    page.goto(open_site(users=None).url)
    expect(figure(page, "Queries")).to_have_text("0")
    for title in page.locator("aside nav a").all_inner_texts():
        visit(page, title)
        expect(page.locator("h1")).to_have_text(title)
        expect(page.locator(".problem:not(:empty)")).to_have_count(0)
        assert not {"NaN", "undefined", "null", "false"} & set(page.locator("main").inner_text().split())


def test_from_the_overview_to_one_query(page, site):
    site.converse("c/1 ?#", "SELECT * FROM people", "SELECT * FROM people", "DELETE FROM people", agent_id="helper")
    site.add_person(3)
    log_in(page, site, "boss")
    expect(figure(page, "Queries")).to_have_text("3")
    expect(page.get_by_text("33% from the cache")).to_be_visible()
    expect(page.get_by_role("img", name="Refusals and failures").locator("rect.warn")).to_have_count(1)

    figure(page, "Refused").get_by_role("link").click()
    expect(page.locator("tbody code")).to_have_text(["DELETE FROM people"])
    page.locator("tbody code").click()
    expect(page.locator(".verdict b")).to_have_text(["read_only"])
    page.get_by_role("link", name="c/1 ?#").click()
    expect(page.locator(".timeline header .badge")).to_have_text(["ok", "ok", "refused"])
    page.get_by_role("link", name="Details").first.click()
    expect(page.get_by_text(f"at snapshot {site.people.snapshots()[0].snapshot_id}")).to_be_visible()
    page.get_by_role("button", name="Run again").click()
    expect(page.locator(".rerun td")).to_have_text(["1", "NULL", "2", "NULL"])


def test_approvals_are_decided(page, site):
    log_in(page, site, "boss", "approvals")
    asked = site.ask_aside("SELECT count(*) FROM people WHERE id > %s", [1], group="watched")
    expect(page.locator(".request pre")).to_have_text("SELECT count(*) FROM people WHERE id > $1")
    expect(page.locator("aside .badge")).to_have_text("1")
    assert not asked.done()
    page.get_by_role("button", name="Approve").click()
    assert asked.result(30) == [(1,)]
    expect(page.locator("tbody .badge")).to_have_text(["approved"])

    asked = site.ask_aside("SELECT email FROM people", group="watched")
    eventually(lambda: site.get("approvals"))
    page.reload()
    page.get_by_label("Comment").fill("not the addresses")
    page.get_by_role("button", name="Reject").click()
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="rejected by boss: not the addresses"):
        asked.result(30)
    expect(page.locator("tbody .badge")).to_have_text(["rejected", "approved"])


def test_a_running_statement_is_cancelled(page, site):
    asked = site.ask_aside("SELECT pg_sleep(200)")
    eventually(lambda: site.get("running"))
    log_in(page, site, "boss", "queries")
    page.get_by_role("button", name="Cancel").click()
    with pytest.raises(psycopg.errors.QueryCanceled, match='a request of user "boss"'):
        asked.result(30)


def test_hostile_text_stays_text(page, site):
    sql = f"""SELECT '{MARKUP}' AS "{MARKUP}", %s::text FROM people -- \u202e{MARKUP}"""
    shown = sql.replace("%s", "$1").replace("\u202e", "\u2039U+202E\u203a")
    site.converse(MARKUP, (sql, [MARKUP]), f'SELECT "{MARKUP}"', "=cmd()", agent_id=f"={MARKUP}")
    site.ask_aside(sql, [MARKUP], group="watched", agent_id=MARKUP)
    eventually(lambda: site.get("approvals"))

    def is_text():
        expect(page.locator("main")).to_contain_text("<img src=x onerror=alert(1)>")
        assert page.locator("main img, main script").count() == 0

    log_in(page, site, "boss")
    for title in ("Overview", "Shapes", "Queries", "Approvals", "Conversations"):
        visit(page, title)
        is_text()
    page.locator("tbody a").click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    is_text()
    page.get_by_role("link", name="Details").first.click()
    page.get_by_role("button", name="Run again").click()
    expect(page.locator(".rerun th").first).to_have_text(MARKUP)
    expect(page.locator("pre.sql")).to_have_text(shown)
    is_text()
    visit(page, "Approvals")
    expect(page.locator(".request pre")).to_have_text(shown)

    visit(page, "Queries")
    with page.expect_download() as export:
        page.get_by_role("button", name="Export CSV").click()
    with export.value.path().open(newline="") as file:
        (row,) = (each for each in csv.DictReader(file) if each["sqlstate"] == "42601")
    assert (row["sql"], row["agent_id"], row["conversation_id"]) == ("'=cmd()", f"'={MARKUP}", MARKUP)


@contextmanager
def another_site():
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_another_sites_page_cannot_approve_even_with_no_login(page, open_site):
    site = open_site(users=None)
    site.ask_aside("SELECT * FROM people", group="watched")
    (request,) = eventually(lambda: site.get("approvals"))
    target = f"{site.url}/api/approvals/{request['approval_id']}/approve"
    with another_site() as url:
        page.goto(url)
        with page.expect_response(target) as answer:
            page.evaluate(
                "action => document.body.appendChild(Object.assign(document.createElement('form'),"
                " {action, method: 'POST'})).submit()",
                target,
            )
    assert answer.value.status == 403
    assert site.get("approvals") == [request]


def test_a_table_before_and_after_its_maintenance(page, site):
    for number in range(3, 8):
        site.add_person(number)
    site.ask("CALL system.rewrite_data_files('app.people')", user="boss", group="open")
    log_in(page, site, "boss", "tables")
    expect(page.locator("tbody tr")).to_contain_text("6 → 1 file")
    page.get_by_role("link", name="lake.app.people").click()
    expect(page.locator(".sides").first.locator("b")).to_have_text(["6", "1"])
    expect(figure(page, "Rows")).to_have_text("7")


def test_engines_and_their_routes(page, open_site):
    engines = [{"name": name, "type": "duckdb", "price": {"per_second": price}} for name, price in (("a", 9), ("b", 1))]
    site = open_site(engines=engines, routing={"trials": {"enabled": False}})
    for number, engine in enumerate("abb"):
        site.ask(f"SELECT count(*), {number} FROM people", engine_hint=engine)
    log_in(page, site, "boss", "engines")
    expect(page.locator(".cards .card")).to_contain_text(["Queries1", "Queries2"])
    expect(page.locator("td.whole .badge")).to_have_text([re.compile(r"a [\d.]+ m?s"), re.compile(r"b [\d.]+ m?s")])
    page.get_by_role("link", name="hint").first.click()
    expect(page.locator("tbody code")).to_contain_text(["count(*), 2", "count(*), 1"])
