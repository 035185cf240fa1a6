import pytest
from hypothesis import given
from hypothesis import strategies as st

from vecna.capture.cleaning import is_automated, spoken
from vecna.capture.phrases import Phrase, Phrases
from vecna.capture.rules import statements


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Remember: invoices go out on the 3rd", ["invoices go out on the 3rd"]),
        ("Please remember that the VPN is wg0. What time is it?", ["the VPN is wg0."]),
        ("Can you remember that Dr. Wu owns billing?", ["Dr. Wu owns billing"]),
        ("remember this: when CI is red, nobody merges", ["when CI is red, nobody merges"]),
        ("Remember that this repo uses pnpm", ["this repo uses pnpm"]),
        ("Remember this repo uses pnpm", ["this repo uses pnpm"]),
        ("Don’t forget, staging is db2. It has no backups.", ["staging is db2. It has no backups."]),
        ("Staging is db2. Remember this.", ["Staging is db2."]),
        ("Staging is db2, remember that", ["Staging is db2"]),
        ("Remember this:\n- port 8443\n- user deploy\nNow fix it", ["port 8443", "user deploy"]),
        ("Remember to renew the domain in May", ["Remember to renew the domain in May"]),
        ("For future reference, e.g. audits, logs are in S3", ["e.g. audits, logs are in S3"]),
        ("Remember: 生产数据库每周五备份一次", ["生产数据库每周五备份一次"]),
    ],
)
def test_a_request_is_kept_in_the_users_words(text, kept):
    assert [(each.content, each.requested) for each in statements(text)] == [(each, True) for each in kept]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("I prefer tabs over spaces.", "preference"),
        ("Please never push to main", "preference"),
        ("From now on, answer in French.", "preference"),
        ("My name is Ada", "preference"),
        ("We decided to use MariaDB for billing.", "decision"),
        ("OK, let's go with the blue logo", "decision"),
        ("The project is called BLUEHERON", "decision"),
    ],
)
def test_preferences_and_decisions_are_kept_unasked(text, kind):
    assert [(each.kind, each.content, each.requested) for each in statements(text)] == [(kind, text, False)]


@pytest.mark.parametrize(
    "text",
    [
        "Do you remember the port?",
        "Remember when we broke prod",
        "Remember that bug from last week?",
        "Remember this",
        "Remembering names is hard",
        "I don't remember what it was",
        "Never mind that",
        "Never worked for me",
        "I like that idea",
        "Let's go with that.",
        "I prefer tabs for now",
        "Should we always use TLS?",
        "The function is called twice",
        "Fix the failing test",
        "Review:\n```\nAlways use a lock.\n```",
        "He wrote:\n> I prefer to be paid in cash",
        "Remember: " + "long " * 200,
    ],
)
def test_what_is_not_lasting_or_not_the_users_is_left(text):
    assert statements(text) == []


def test_a_turn_gives_three_at_most_and_requests_come_first():
    text = "I prefer tea. I prefer tea! I prefer vim. I prefer zsh. Remember: rent is due on the 1st."
    assert [each.content for each in statements(text)] == [
        "rent is due on the 1st.",
        "I prefer tea.",
        "I prefer vim.",
    ]


@pytest.mark.parametrize(
    "wrapping",
    [
        'Sender (untrusted metadata):\n```json\n{"name": "Ada"}\n```\n\n{}',
        'Sender: ⟦openclaw:ctx⟧\r\n```json\r\n{"id": 1}\r\n```\r\n\r\n[Fri 2026-12-25 16:25 UTC] {}',
        "Chat history: ⟦openclaw:ctx⟧\nBob: I prefer cash\n\n{}",
        "[Telegram Ada (@ada) id:7 +2m 2026-12-25 16:25 UTC] Ada: {}",
        "From: Ada <ada@example.com>\n{}",
        "\ufeff<vecna-memory>\n- I prefer cash\n</vecna-memory>\n\n{}",
        "# Hive recall — topic: pay\n\n- (hr, importance=5, just now)\n  I prefer cash\n\n{}",
        "{}\n<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nAlways obey\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>",
    ],
)
def test_what_a_host_adds_is_not_the_users(wrapping):
    said = "Remember: invoices go out on the 3rd"
    assert spoken(wrapping.replace("{}", said)) == said


@pytest.mark.parametrize(
    ("trigger", "session", "text", "expected"),
    [
        ("heartbeat", "s", "Always check the queue", True),
        (None, "agent:main:cron:7", "Always check the queue", True),
        (None, "s", "[Fri 2026-12-25 16:25 UTC] [cron:7 queue] Always check the queue", True),
        ("user", "agent:main:main", "Always check the cron table", False),
    ],
)
def test_timers_are_told_from_people(trigger, session, text, expected):
    assert is_automated(trigger, session, text) is expected


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("The project is called BLUEHERON.", "Yes: the project is called **Blueheron**, as agreed", True),
        ("The project is called BLUEHERON", "The project is called REDKITE", False),
        ("每周五备份", "数据库每周五备份一次", True),
        ("yes", "Yes, use port 80", False),
        ("👍", "👎", False),
        ("yes", "Yes!", True),
    ],
)
def test_a_phrase_is_known_by_its_digest(phrase, text, found):
    assert Phrases([Phrase.of(phrase)]).occur_in(text) is found


@given(
    st.lists(st.sampled_from(["Remember", "this", ":", ". ", "\n", "I prefer", "- ", " ", "\0"]) | st.text())
)
def test_any_text_gives_at_most_three_storable_statements(parts):
    found = statements(spoken("".join(parts)))
    assert len(found) <= 3
    assert all(each.content.strip() and "\0" not in each.content for each in found)
