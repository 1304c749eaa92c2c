"""Each party's side of a valuation, over abstract links, and the plaintext twins."""
