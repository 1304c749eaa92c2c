"""Identity, TLS and the links between nodes."""
