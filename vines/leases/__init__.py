"""Who may work on a run: one holder at a time, fenced in every write."""
