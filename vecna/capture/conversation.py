"""The four moments at which a host calls automatic memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vecna.capture import consolidation, recall, transcript
from vecna.capture.recall import Recalled
from vecna.capture.session import Session
from vecna.fragment import Fragment
from vecna.hive import Hive, view_of


@dataclass(frozen=True, slots=True)
class Appended:
    stored: int
    """How many turns were new."""
    captured: tuple[Fragment, ...]
    """What the user asked to have remembered."""
    is_consolidation_due: bool
    """Enough turns wait that the host should not leave them until the conversation ends."""


class Conversation:
    """One agent's session with a user. It holds no state, so any process may make one for any turn."""

    def __init__(self, hive: Hive, session_key: str):
        self._session = Session.of(view_of(hive), session_key)

    def recall(self, prompt: str, *, turn_id: str | None = None) -> Recalled:
        """Before a turn. Pass `turn_id` if the host may retry a turn."""
        return recall.before_turn(self._session, prompt, turn_id)

    def append(self, messages: Sequence[Mapping[str, object]], *, trigger: str | None = None) -> Appended:
        """After a turn, with its `{role, content}` messages. Sending one again stores nothing."""
        session = self._session
        turns = transcript.append(session, messages, trigger)
        captured = consolidation.keep_requested(session, turns)
        waiting = session.database.read(lambda c: transcript.pending(c, session.owner, consolidation.BATCH))
        return Appended(len(turns), tuple(captured), bool(turns) and len(waiting) == consolidation.BATCH)

    def consolidate(self) -> list[Fragment]:
        """The new fragments from this agent's waiting turns, in this conversation and its others."""
        self._session.view.caller.require_writer()
        return consolidation.keep_pending(self._session)

    def reset(self) -> None:
        """When the host clears the conversation: nothing is carried over, and the profile is chosen anew."""
        recall.start_afresh(self._session)
