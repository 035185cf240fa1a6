import pytest
from hypothesis import given
from hypothesis import strategies as st

from hawkins.learning import replies
from vecna.track_record import standing

ID = "80a96539-58f2-450b-86cd-eee2e998ceef"


@pytest.mark.parametrize(
    ("reply", "lessons"),
    [
        ("Done.\r\nLESSON: Reload first. \r\nLESSON:*.log files grow", ["Reload first.", "*.log files grow"]),
        ("- **LESSON:** Reload first.\n2. **Lesson**: Then test.", ["Reload first.", "Then test."]),
        ("LESSON: 先运行迁移", ["先运行迁移"]),
        ("LESSON: none\nLESSON:\nLESSON: N/A.\nLESSON: <what you learned>", []),
        ("End with a `LESSON:` line. The LESSON: is mid-line.", []),
    ],
)
def test_lessons_are_read_as_models_write_them(reply, lessons):
    assert replies.lesson_lines(reply) == lessons


def test_an_id_is_cited_once_whatever_its_case_or_brackets():
    assert replies.cited(f"[{ID.upper()}], id={ID}. 根据{ID}") == [ID]


def test_two_occurrences_of_an_error_have_one_signature():
    first = f"starting\n2026-12-25T10:00:01Z job {ID}\nHTTP 503 after 1.25s, see /tmp/a1/log"
    second = f"other\n2027-01-02T23:10:41Z job {ID.replace('8', '1')}\nHTTP 503 after 30.5s, see /tmp/b2/log"
    assert replies.signature(first) == replies.signature(second) == "… job … HTTP 503 after …, see …"


def test_a_gist_keeps_the_start_of_text_without_spaces():
    assert replies.gist("数据库" * 100, 10) == "数据库数据库数据库…"


def test_one_failure_is_a_small_setback_and_three_are_a_large_one():
    assert standing([]) == 1
    assert standing([False]) == pytest.approx(0.8)
    assert standing([False] + [True] * 5) > 0.95
    assert standing([False] * 3) < 0.05


def test_advice_that_goes_stale_sinks_however_long_it_was_good():
    assert standing([False] * 2 + [True] * 10) < 0.6


@given(st.lists(st.booleans(), max_size=11))
def test_helping_always_ranks_above_failing(earlier):
    assert 0 < standing([False, *earlier]) < standing([True, *earlier]) < 1.2
