"""Search by keyword and by meaning. `engine.Search` is the way in."""
