"""Finding text: one index, one ranker and one stemmer."""
