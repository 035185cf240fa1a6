"""`hawkins setup` and `hawkins doctor`: what to change, and what to check."""
