"""A whole federation on one machine: the real nodes, with throw-away keys."""
