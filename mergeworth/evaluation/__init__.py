"""Experiments that measure how well the scores rank, on data whose true effects are known."""
