"""The host node: fits its model, learns the scores and keeps the results."""
