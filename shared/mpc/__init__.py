"""Arithmetic on secret shares. No I/O and no statistics."""
