"""Pure functions of text: its terms, its passages and the dates that it names."""
