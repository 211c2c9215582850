"""Models as users meet them: from a formula and a table to labelled results."""
