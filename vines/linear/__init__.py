"""Everything that talks to Linear. Only `client` imports httpx, so a run with no key never loads it."""
