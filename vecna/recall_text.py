"""Topic recall as text for a prompt, in the predecessor's layout."""

from collections.abc import Sequence
from datetime import datetime

from hawkins_core.clock import format_age
from hawkins_core.text import one_line
from vecna.fragment import OPERATOR, Fragment


def recall_text(topic: str, fragments: Sequence[Fragment], now: datetime) -> str:
    """Every stored string is put on one line, so that none can forge an entry."""
    lines = [f"# Hive recall — topic: {topic}", "" if fragments else "(no fragments)"]
    for fragment in fragments:
        facts = [
            fragment.source_agent,
            f"importance={fragment.importance}",
            format_age(fragment.created_at, now),
        ]
        # The predecessor's clients all correct as the operator, and their scripts parse this line.
        if fragment.changed_by not in (None, OPERATOR, fragment.source_agent):
            facts.append(f"changed by {fragment.changed_by}")
        ticket = f" [{fragment.linear_ticket_ref}]" if fragment.linear_ticket_ref else ""
        lines += [f"- ({', '.join(facts)}){ticket}", f"  {fragment.content}"]
    return "".join(f"{one_line(line)}\n" for line in lines)
