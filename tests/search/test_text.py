from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vecna.search.text.dates import named_periods
from vecna.search.text.passages import passages
from vecna.search.text.terms import query_terms, terms


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("Café in Zürich", "cafe zurich"),
        ("Cafe\u0301", "café"),
        ("Straße", "STRASSE"),
        ("Rotate the certificates", "certificate rotation"),
        ("She bought two indices", "buy index"),
        ("Call getUserName", "user name"),
        ("Set MAX_RETRIES", "retries"),
        ("Mia’s laptop", "mia's"),
        ("ＡＰＩ", "api"),
        ("バックアップは金曜日", "バックアップ"),
        ("데이터베이스를 백업", "데이터베이스"),
        ("用Python写", "python"),
        ("生产数据库", "库"),
        ("Резервная копия", "копия"),
        ("डेटाबेस बैकअप", "बैकअप"),
    ],
)
def test_another_spelling_matches(stored, asked):
    assert query_terms(asked)
    assert set(query_terms(asked)) <= set(terms(stored))


@pytest.mark.parametrize(("stored", "asked"), [("C and C#", "C++"), ("C++", "C#"), ("काम", "कीमत")])
def test_different_words_do_not_match(stored, asked):
    assert not set(query_terms(asked)) & set(terms(stored))


@given(st.text())
def test_any_text_is_found_by_itself(text):
    assert set(query_terms(text)) <= set(terms(text))


@given(st.integers(1, 900))
def test_passages_keep_every_phrase_whole(length):
    words = [f"w{at}" for at in range(length)]
    pieces = passages(" ".join(words))
    assert all(any(" ".join(words[at : at + 20]) in piece for piece in pieces) for at in range(length))
    assert max(len(piece.split()) for piece in pieces) <= 128


@pytest.mark.parametrize(
    ("query", "days"),
    [
        ("on May 3, 2023", ["2023-05-03 2023-05-04"]),
        ("the 3rd of May 2023", ["2023-05-03 2023-05-04"]),
        ("2023-05-03", ["2023-05-03 2023-05-04"]),
        ("in December 2023", ["2023-12-01 2024-01-01"]),
        ("during 2022", ["2022-01-01 2023-01-01"]),
        ("yesterday", ["2026-03-09 2026-03-10"]),
        ("may I use port 2023", []),
        ("31 June 2023", []),
    ],
)
def test_dates_are_read_from_a_query(query, days):
    periods = named_periods(query, datetime(2026, 3, 10, 12, tzinfo=UTC))
    assert [" ".join(f"{datetime.fromtimestamp(end, UTC):%F}" for end in each) for each in periods] == days
