"""A result for people: the answer in a sentence, and the page that a board reads.

It is made from the result document and the public study alone, so it cannot show more than the round disclosed.
"""
