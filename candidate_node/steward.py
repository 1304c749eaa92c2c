"""A candidate's state as its steward works with it, whether or not the node is running."""

import json
from typing import Any

from candidate_node.consent import Consent
from candidate_node.store import CandidateStore
from candidate_node.summaries import Summaries
from shared.config import STATE, Member
from shared.data.reader import Reader
from shared.errors import InputError
from shared.net.federation import Role
from shared.study import Study


class Steward:
    def __init__(self, member: Member) -> None:
        self._member = member
        self.store = CandidateStore(member.config.path(STATE))
        self.consent = Consent(self.store, member.config.policy)
        self.summaries = Summaries(self.store, member.config.source)

    def approve(self, study: Study, host: str, rounds: int) -> Reader:
        """The data is summarised now, so that its problems show here and not in a round."""
        self._member.federation.member(Role.HOST, host)
        if objection := self._member.config.policy.objection(study):
            raise InputError(f"not approved: {objection}")
        reader = self.summaries.refresh(study)
        self.consent.approve(study, host, rounds)
        return reader

    def reward(self, round: str | None) -> dict[str, Any]:
        """This site's own estimate from that rewards round, or from the latest."""
        rows = self.store.query("SELECT * FROM rewards WHERE round = ifnull(?, round) ORDER BY rowid DESC", round)
        if not rows:
            raise InputError("this site has no such reward. Outside a rewards study, a candidate gets no result.")
        return {"round": rows[0]["round"], "reward": json.loads(rows[0]["estimate"])}
