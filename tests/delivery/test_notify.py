"""Messages through Apprise, to a real mail server and a webhook."""

import pytest
from apprise.plugins.custom_json import NotifyJSON

from support.listeners import TOKEN


@pytest.fixture
def heard(shop, listeners):
    shop.defaults |= {"alerts": {"notify": [listeners.hook, listeners.smtp]}, "segments": ["payee"]}
    return shop


def test_one_message_for_a_run_and_one_on_recovery(heard, listeners):
    heard("daily")
    assert listeners.posts == listeners.mails == []
    for name in "AC":
        heard.add(name, 1234)
    heard("daily", expect=3)
    heard("sync")
    (post,), (mail,) = listeners.posts, listeners.mails
    assert (post["type"], post["title"]) == ("failure", "tieout, tieout.yaml: 2 failed")
    assert (mail["title"], mail["message"].splitlines()) == (post["title"], post["message"].splitlines())
    assert (
        "A failed for 2026-08-14: 1 value mismatch; target minus source 12.34 EUR. Owner: payments." in post["message"]
    )
    assert "payee" not in post["message"]
    heard("daily", "--date", "2026-08-13", "--select", "A")  # another day's pass is no recovery
    assert len(listeners.posts) == 1
    for name in "AC":
        heard.add(name, -1234)
    heard("daily")
    heard("daily")
    assert [post["type"] for post in listeners.posts] == ["failure", "success"]
    assert "A has recovered: 2026-08-14 passes again" in listeners.mails[1]["message"]
    heard("verify")


def test_a_message_is_owed_until_each_address_has_it(heard, listeners):
    heard.add("A", 1)
    listeners.refuses = lambda body: True
    outcome = heard("daily", expect=3)
    assert outcome[0]["undelivered"] == ["alerts.notify, address 1: JSON did not take the message"]
    assert heard.states("sync", expect=1) == {"A": "error", "B": "delivered", "C": "delivered"}
    listeners.refuses = lambda body: False
    heard("sync")
    heard("sync")
    assert (len(listeners.posts), len(listeners.mails)) == (1, 1)
    stored = b"".join(file.read_bytes() for file in heard.lab.folder.glob("evidence/**/*.json"))
    assert TOKEN not in stored.decode() + outcome.out + outcome.err


def test_a_pass_under_an_unapproved_change_is_no_recovery(heard, listeners):
    heard.add("A", 1)
    heard("daily", expect=3)
    heard.controls["A"]["ignore_columns"], heard.controls["A"]["amount"] = ["amount"], None
    heard.controls["A"]["currency"] = None
    change = heard("daily")[0]["unapproved_change"]
    assert len(listeners.posts) == 1
    heard("changes", "--select", "A", "--approve", change, "--reason", "agreed", "--by", "controller")
    heard("sync")
    assert listeners.posts[1]["type"] == "success"


def test_controls_that_cannot_run_are_told_of_without_their_errors(heard, listeners):
    heard.controls["A"]["source"]["where"] = "CAST(payee AS INT) > 0"
    heard.controls["B"]["timezone"] = "Mars"
    assert "22P02" in heard("daily", expect=1)[0]["error"]
    (post,) = listeners.posts
    assert post["title"].endswith("2 could not finish")
    assert "22P02" not in post["message"]


def test_one_control_alone_tells_of_no_failure_from_before_it_had_an_address(books, listeners):
    books.in_target("UPDATE {} SET amount = 0 WHERE id IN (3, 4)")
    books.day(10, expect=3)
    books.day(13, expect=1)
    books.change(alerts={"notify": listeners.hook}).day(11, expect=3)
    assert [post["message"][:27] for post in listeners.posts] == ["CTL-1 failed for 2026-08-11"]
    assert books("check", expect=0)["tried"][-1]["name"] == "notify"
    assert len(listeners.posts) == 1
    wrong = books.change(alerts={"notify": [f"slak://{TOKEN}"]})("check", expect=2)
    assert "not an address that Apprise knows" in wrong.err
    assert TOKEN not in wrong.out + wrong.err


def test_two_addresses_that_differ_only_in_a_secret_are_each_owed(heard, listeners):
    heard.defaults["alerts"]["notify"] = [f"{listeners.hook}?:channel={name}" for name in ("up", "down")]
    heard.add("A", 1)
    listeners.refuses = lambda body: body["channel"] == "down"
    heard("daily", expect=3)
    listeners.refuses = lambda body: False
    heard("sync")
    assert [post["channel"] for post in listeners.posts] == ["up", "down"]


def test_a_dropped_control_is_told_of_once(heard, listeners):
    heard("daily")
    del heard.controls["A"]
    for command in ("daily", "daily", "sync"):
        heard(command)
    assert ["A is dropped from the project" in post["message"] for post in listeners.posts] == [True]


def test_a_long_message_is_split_for_a_service_that_would_refuse_it(heard, listeners, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 100)
    heard.add("A", 1), heard.add("B", 1)
    heard("daily", expect=3)
    assert len(listeners.posts) > 1
    assert max(len(post["message"]) for post in listeners.posts) <= 100
