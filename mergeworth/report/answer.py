"""With whom to merge and what that brings, in one sentence, and what a reader must know beside it."""

from collections.abc import Iterator
from typing import Any

from mergeworth.report.wording import MEASURES, bar_of, called, figure, listed, nats, percent
from shared.study import Study

Candidate = dict[str, Any]


def sites_of(document: dict[str, Any]) -> list[dict[str, Any]]:
    """A result's rows: its scored candidates, or else its rewards. Outside a simulation, only the host's is known."""
    if "reward" in document:
        return document.get("rewards") or [{"name": document["host"], **document["reward"]}]
    return document["candidates"]


def _names(candidates: list[Candidate]) -> str:
    return listed(candidate["name"] for candidate in candidates)


class Answer:
    def __init__(self, study: Study, document: dict[str, Any]) -> None:
        self.study, self.document, self.host = study, document, called(document["host"])
        self.candidates: list[Candidate] = document["candidates"]
        self.leaders = [candidate for candidate in self.candidates if candidate.get("rank") == 1]
        self.outputs: list[str] = [o for o in study.disclosure.outputs if any(o in c for c in self.candidates)]
        """Those that were opened. The first one ranks, unless costs do."""
        self.by_cost = any("cost" in candidate for candidate in self.candidates)
        self.ended = document["state"] not in ("running", "waiting")
        self.winner: Candidate | None = None
        """Set only if the sentence recommends one candidate."""
        self.sentence = self._sentence()
        self.notes = [*self._disagreements(), *self._verdict(), *self._best_set(), *self._gaps()]

    def gain(self, candidate: Candidate, output: str) -> float:
        """Larger is better. For the error, it is the share by which it falls."""
        if output == "expected_error":
            return 1 - candidate[output] / self.document["host_expected_error"]
        return candidate[output]

    def margin(self, candidate: Candidate, output: str) -> float:
        """Half the width of a 95% interval, where a score is noised or estimated."""
        if output == "shapley":
            return 2 * candidate.get("shapley_se", 0)
        low, high = candidate.get("intervals", {}).get(output, (0, 0))
        return (high - low) / 2

    def _sentence(self) -> str:
        if reward := self.document.get("reward"):
            estimate, low, high = (figure(reward[key]) for key in ("estimate", "low", "high"))
            return (
                f"With help from {listed(self.document['collaborators']) or 'the other sites'}, the treatment's "
                f"average effect is estimated at {estimate}, with a 95% interval of {low} to {high}."
            )
        if not self.candidates:
            return self._no_answer()
        if self.outputs and all(self.gain(c, self.outputs[0]) <= self._noise(c) for c in self.candidates):
            if self.study.disclosure.epsilon:
                return f"The noise that protects patients is too large to show what any merge would teach {self.host}."
            return f"No candidate that was scored would teach {self.host} anything that this study can measure."
        worthy = [candidate for candidate in self.candidates if candidate.get("worth_it")]
        if any("worth_it" in candidate for candidate in self.candidates):
            if not worthy:
                return f"No candidate that was scored is worth a merge: none would {bar_of(self.study)}."
            if not self.leaders:
                which = "it" if len(worthy) == 1 else "each"
                return f"It is worth merging with {_names(worthy)}: {which} would {bar_of(self.study)}."
            if not any(leader.get("worth_it") for leader in self.leaders):
                return (
                    f"First place goes to {_names(self.leaders)}, but only {_names(worthy)} would {bar_of(self.study)}."
                )
        return self._first_place()

    def _noise(self, candidate: Candidate) -> float:
        return self.margin(candidate, self.outputs[0]) if self.study.disclosure.epsilon else 0

    def _no_answer(self) -> str:
        what = "no estimate was made" if self.study.rewards else "no candidate was scored"
        if not self.ended:
            return f"There is no answer yet: the round is still {self.document['state']}."
        if "trouble" in self.document:
            return f"There is no answer, because {self.host} could not take part."
        if self.document["state"] == "cancelled":
            return f"There is no answer: the round was cancelled, and {what}."
        return f"There is no answer: {what}."

    def _first_place(self) -> str:
        leader, priced = self.leaders[0], ", counting cost," if self.by_cost else ""
        if rivals := self._rivals(leader):
            close = f"it is too close to call against {_names(rivals)}"
            return f"{called(leader['name'])} scored highest{priced or ','} but {close}."
        if len(self.leaders) > 1:
            gains = {self._brings(tied) for tied in self.leaders}
            which = "either" if len(self.leaders) == 2 else "any of them"
            brings = f": a merge with {which} would {gains.pop()}" if self.outputs and len(gains) == 1 else ""
            return f"{_names(self.leaders)} tie for first place{priced.rstrip(',')}{brings}."
        self.winner, name = leader, called(leader["name"])
        if len(self.candidates) == 1:
            opening = f"Only {name} has been scored" if not self.ended else f"Only {name} was scored"
            return f"{opening}: a merge would {self._brings(leader)}." if self.outputs else f"{opening}."
        so_far = "" if self.ended else " so far"
        return f"The best merge for {self.host}{so_far}{priced} is with {name}: it would {self._brings(leader)}."

    def _rivals(self, leader: Candidate) -> list[Candidate]:
        """Those whom chance alone could have put behind the leader."""
        if "too_close_to_call" in leader:
            return [candidate for candidate in self.candidates if candidate["name"] in leader["too_close_to_call"]]
        if not (self.outputs and self.margin(leader, first := self.outputs[0])):
            return []

        def edge(candidate: Candidate, side: int) -> float:
            return (candidate[first] + side * self.margin(candidate, first)) / candidate.get("cost", 1)

        return [other for other in self.candidates if other is not leader and edge(other, 1) >= edge(leader, -1)]

    def _brings(self, candidate: Candidate) -> str:
        if not self.outputs:
            return MEASURES[self.study.disclosure.outputs[0]].winning
        if "expected_error" in candidate:
            fall = percent(self.gain(candidate, "expected_error"))
            return f"cut the expected error in the treatment's effect by {fall}"
        if "equivalent_patients" not in candidate:
            return f"bring {nats(candidate[self.outputs[0]])} nats of what all the candidates would teach together"
        if (patients := candidate["equivalent_patients"]) is None:
            return f"teach what no number of new patients at {self.host} could"
        if not patients:
            return f"teach less than one more patient at {self.host}"
        roughly = "roughly " if self.study.disclosure.epsilon else ""
        return f"teach as much as {roughly}{patients:,} more patient{'s' * (patients > 1)} at {self.host}"

    def _best_by(self, output: str) -> list[Candidate]:
        scored = [candidate for candidate in self.candidates if output in candidate]
        most = max(self.gain(candidate, output) for candidate in scored)
        return [candidate for candidate in scored if self.gain(candidate, output) == most]

    def _disagreements(self) -> Iterator[str]:
        if not self.outputs:
            if self.leaders:
                yield "The study disclosed the order of the candidates, and not how much any would bring."
            elif self.candidates:
                yield "The study disclosed a yes or a no for each candidate, and no score or order."
            return
        best = {output: self._best_by(output) for output in self.outputs}
        first, *others = self.outputs
        wins = {output: f"{_names(best[output])} would {MEASURES[output].winning}" for output in best}
        if "expected_error" in best:
            fall = self.gain(best["expected_error"][0], "expected_error")
            wins["expected_error"] += f", cutting it by {percent(fall)}"
        if self.by_cost and not any(candidate in self.leaders for candidate in best[first]):
            yield f"Leaving cost aside, {wins[first]}."
        if dissent := [wins[o] for o in others if not any(candidate in best[first] for candidate in best[o])]:
            noise = ", and noise may be the cause. By the noised scores," if self.study.disclosure.epsilon else "."
            ranks = "" if self.by_cost else ", and the ranking follows that measure"
            yield f"The measures disagree on the winner{noise} {wins[first]}{ranks}. But {', and '.join(dissent)}."

    def _verdict(self) -> Iterator[str]:
        if self.winner and self.winner.get("worth_it"):
            yield f"A merge with {called(self.winner['name'])} meets the study's bar: to {bar_of(self.study)}."

    def _best_set(self) -> Iterator[str]:
        if (best := self.document.get("best_set")) and len(best["members"]) > 1:
            found = " that was found" if best["search"] == "greedy" else ""
            yield f"For {len(best['members'])} merges, the best set{found} is {listed(best['members'], None)}."

    def _gaps(self) -> Iterator[str]:
        document, answered = self.document, self.candidates or "reward" in self.document
        if "trouble" in document:
            yield f"The host's own node says: {document['trouble']}"
        if answered and not self.ended:
            yield f"The round is still {document['state']}, so this may change."
        if answered and document["state"] == "cancelled":
            yield "The round was cancelled. These are the results that it had by then."
        if self.candidates and (missing := [entry["name"] for entry in document["not_scored"]]):
            yield f"This leaves out {listed(missing)}, which {'has' if len(missing) == 1 else 'have'} no result."
        for kind in document.get("incomplete", ()):
            what = {"shapley": "shares of the joint gain"}.get(kind, kind.replace("_", " "))
            yield f"The round did not finish the {what}."
