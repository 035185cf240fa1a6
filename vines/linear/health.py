"""Whether the key and the team work, for `hawkins doctor`."""

from dataclasses import dataclass

from hawkins_core.errors import SettingsError
from hawkins_core.settings import Settings
from vines.linear import config
from vines.linear.replies import Failure


@dataclass(frozen=True, slots=True)
class Connection:
    organization: str
    team: str | None
    """The team's key. With none, recovery works and nothing is mirrored."""


def check_connection(settings: Settings) -> Connection | None:
    """None with no key. An error's message is the cause, then the fix."""
    if not (key := config.configured_key(settings)):
        return None
    from vines.linear import reading
    from vines.linear.client import LinearClient

    wanted, workspace = config.configured_team(settings), config.read_file().workspace_url_key
    with LinearClient(settings, key, attempts=2) as client:
        if isinstance(organization := reading.organization(client), Failure):
            raise organization.error()
        if organization.mismatch(None, workspace):
            raise SettingsError(
                f"the Linear key belongs to the workspace {organization.url_key!r}, not {workspace!r}."
                f" Check LINEAR_API_KEY, or workspace_url_key in {config.file_path()}."
            )
        if isinstance(team := reading.team(client, wanted) if wanted else None, Failure):
            raise team.error()
    return Connection(organization.url_key, team.key if team else None)
