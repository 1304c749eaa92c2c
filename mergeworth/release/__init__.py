"""Noised and synthetic copies of a table, and measures of their utility and risk. No node imports this."""
