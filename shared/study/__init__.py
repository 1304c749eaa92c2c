"""The study: the public description of a round, which every site reads alike."""

from shared.study.study import Study

__all__ = ["Study"]
