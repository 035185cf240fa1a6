import pytest
from hypothesis import given
from hypothesis import strategies as st

from hawkins_core.errors import InvalidInput
from tests.support.memory import contents, files_holding
from vecna import index_path
from vecna.files.markdown import sections

GUIDE = "Preface\n\n# Guide\n## Install\nRun it.\n```sh\n# no heading\n```\n\nUsage\n-----\nCall it.\n"


@pytest.fixture
def docs(tmp_path):
    (folder := tmp_path / "docs").mkdir()
    (folder / "guide.md").write_text(GUIDE)
    (folder / "notes.txt").write_text("Plain qzxnotes")
    return folder


def changes(indexed):
    return indexed.added, indexed.unchanged, indexed.removed


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            GUIDE,
            ["Preface", "Guide > Install\n\nRun it.\n```sh\n# no heading\n```", "Guide > Usage\n\nCall it."],
        ),
        ("---\ntitle: x\n---\n# A\nb", ["---\ntitle: x\n---", "A\n\nb"]),
        ("# Alone\n# Next\ntext", ["Alone", "Next\n\ntext"]),
        ("> # quoted\ntext", ["> # quoted\ntext"]),
        ("\n \n", []),
    ],
)
def test_text_is_cut_by_heading(text, expected):
    assert [section.text for section in sections(text)] == expected


@given(st.lists(st.sampled_from(["# ", "## ", "\n", "---", "===", "```", "> ", "- ", " word ", "a: b"])))
def test_no_word_is_lost(pieces):
    text = "".join(pieces)
    assert "".join(section.text for section in sections(text)).count("word") >= text.count("word")


def test_a_long_section_is_kept_to_its_end(embedded, tmp_path):
    (file := tmp_path / "long.md").write_text(
        "# Long\n" + "🔥" * 40_000 + "\n\n" + "word " * 20_000 + "finale"
    )
    index_path(embedded, file)
    whole = "".join(contents(embedded.export()))
    assert (whole.count("🔥"), whole.count("word")) == (40_000, 20_000)
    assert embedded.search("finale")[0].content.endswith("finale")


def test_a_second_run_touches_only_what_changed(hive, docs, home):
    assert changes(index_path(hive, docs)) == (4, 0, 0)
    install = hive.search("run")[0]
    assert (install.source, install.topic, install.sub_topic) == (str(docs / "guide.md"), "guide", "Install")
    (docs / "guide.md").write_bytes(b"\xef\xbb\xbf" + GUIDE.replace("\n", "\r\n").encode())
    assert changes(index_path(hive, docs / ".." / "docs")) == (0, 4, 0)
    (docs / "guide.md").write_text(GUIDE.replace("Call it", "Phone it"))
    (docs / "notes.txt").unlink()
    assert changes(index_path(hive, docs)) == (1, 2, 2)
    assert hive.search("run")[0] == install
    assert hive.search("call qzxnotes") == files_holding(home, "qzxnotes") == []


def test_a_run_leaves_other_folders_and_other_agents_alone(hive, docs):
    for name in ("docs2", "DOCS", "doc_"):
        (docs.parent / name).mkdir()
        (docs.parent / name / "a.md").write_text(name)
        assert changes(index_path(hive, docs.parent / name)) == (1, 0, 0)
    index_path(hive, docs)
    (docs / "notes.txt").unlink()
    assert changes(index_path(hive.as_agent("web"), docs, scope="private")) == (3, 0, 0)
    assert changes(index_path(hive, docs / "notes.txt")) == (0, 0, 1)
    assert hive.stats()["agents"] == {"docs": 6, "web": 3}


def test_a_forgotten_section_is_not_indexed_again(embedded, docs):
    index_path(embedded, docs)
    embedded.forget(embedded.search("qzxnotes")[0].fragment_id)
    assert index_path(embedded, docs).added == 0


def test_an_unreadable_file_is_named_and_keeps_its_sections(embedded, docs, caplog):
    index_path(embedded, docs)
    (docs / "notes.txt").write_bytes("Größe".encode("utf-16"))
    assert changes(index_path(embedded, docs)) == (0, 3, 0)
    assert "notes.txt is not UTF-8" in caplog.text
    for name, cause in (("notes.txt", "not UTF-8"), ("absent.md", "does not exist")):
        with pytest.raises(InvalidInput, match=cause):
            index_path(embedded, docs / name)


def test_no_link_is_followed_out_of_the_allowed_folder(embedded, docs, tmp_path):
    (tmp_path / "outside.md").write_text("outside")
    (docs / "link.md").symlink_to(tmp_path / "outside.md")
    (docs / "folder").symlink_to(tmp_path)
    assert index_path(embedded, docs, within=docs).files == 2
    assert embedded.search("outside") == []


@pytest.mark.parametrize("scope", ["private", ("qa",)])
def test_indexing_again_without_a_scope_publishes_nothing(hive, docs, scope):
    index_path(hive, docs, scope=scope)
    for edit in ("# First\nedit\n", "# Second\nedit\n"):
        (docs / "guide.md").write_text(GUIDE + edit)
        index_path(hive, docs)
        assert [each.scope for each in hive.export()] == [scope] * 5
    index_path(hive, docs, scope="fleet")
    assert len(list(hive.as_agent("web").export())) == 5
