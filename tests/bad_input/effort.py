"""How hard the generated tests try. HAWKINS_TEST_EFFORT=50 gives each one fifty times the cases."""

import os

import hypothesis


def examples(count):
    return hypothesis.settings(max_examples=count * int(os.environ.get("HAWKINS_TEST_EFFORT", 1)))
