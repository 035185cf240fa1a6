"""The manual stays true: references are generated, and links lead somewhere."""

import re

import pytest
import typer.main
from pydantic_core import to_jsonable_python

from hawkins_cli import hawkins_app, linear_ticket_app, vecna_app, vines_app
from hawkins_core.settings import Settings
from hawkins_core.settings.loading import is_secret
from tests.project.manual import PAGES, read
from tests.support.generated import ROOT, assert_current

MARK = "<!-- Generated from the code by `make docs`. -->\n"


def assert_ends_with(page, lines):
    assert_current(page, read(page).partition(MARK)[0] + MARK + "\n" + "\n".join(lines) + "\n")


@pytest.mark.generated
def test_every_setting_is_listed():
    def row(name, field):
        default = to_jsonable_python(field.get_default(call_default_factory=True))
        shown = (
            ""
            if default in (None, [], {})
            else f"`{str(default).lower() if type(default) is bool else default}`"
        )
        return f"| `{name.upper()}` | {'secret' if is_secret(name) else shown} | {field.description} |"

    rows = [row(name, field) for name, field in sorted(Settings.model_fields.items())]
    assert all(field.description for field in Settings.model_fields.values())
    assert_ends_with("docs/configuration.md", ["| variable | default | meaning |", "|---|---|---|", *rows])


@pytest.mark.generated
def test_every_command_is_listed():
    def sections(command, name, parent=None):
        context = command.context_class(command, info_name=name, parent=parent, terminal_width=100)
        if verbs := getattr(command, "commands", None):
            if parent is None:
                yield from (f"## {name}", "", command.help, "")
            for verb in sorted(verbs):
                yield from sections(verbs[verb], verb, context)
        elif not command.hidden:
            yield from (f"### {context.command_path}", "", "```text", command.get_help(context), "```", "")

    apps = [module.build() for module in (hawkins_app, vines_app, vecna_app, linear_ticket_app)]
    lines = [line for app in apps for line in sections(typer.main.get_command(app), app.info.name)]
    assert_ends_with("docs/commands.md", lines[:-1])


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", read(page), flags=re.DOTALL)
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose)):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert [
        page for page in PAGES if page.startswith("docs/") and f"]({page})" not in read("README.md")
    ] == []
