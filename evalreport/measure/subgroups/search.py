"""Find subgroups one at a time: propose on a sample, test on all the rows, and go on without it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap
from math import log
from statistics import NormalDist
from typing import Any, NamedTuple, get_args

import numpy as np
import polars as pl

from evalreport.codes import CODES
from evalreport.engine import Rows, parallel
from evalreport.engine.divisions import WHOLE
from evalreport.engine.totals import Sums, add_up, product_name
from evalreport.measure.subgroups.inquiry import (
    Evidence,
    Fault,
    Inquiry,
    Probe,
    count_units,
    totals_in,
    z_of,
)
from evalreport.measure.subgroups.proposals import HUNCHES, Proposer
from evalreport.measure.subgroups.slices import Slice, multiplicity
from evalreport.measure.subjects import DESIGN
from evalreport.metrics.declare import parameters
from evalreport.results.numbers import plural

MOST_SUBGROUPS = 5
_MOST_ROUNDS, _TESTS_A_PROBE = 8, 3
_ALPHA = CODES["weak_subgroup"].alpha
_FEW_CLUSTERS = 30
_STANDS = 5.0
"""The z that a slice must keep without another's rows, to be a fault of its own."""
_ALSO_THERE = 1e-4
"""Once a subgroup is found, this is the p at which it is another probe's fault as well."""


class _Lead(NamedTuple):
    """A slice that may pass its test. Its p will be multiplied by `factor`."""

    promise: float
    factor: float
    inquiry: Inquiry
    probe: Probe
    slice: Slice


@dataclass
class Search:
    """`conditions` is their number, and `taken` has the slices that are explained already.

    `untestable` has the slice, if any, that looked worst but has too few clusters to be judged.
    """

    proposers: Sequence[Proposer]
    conditions: int
    taken: list[Slice] = field(default_factory=list)
    untestable: dict[str, str] = field(default_factory=dict)

    def subgroups(self) -> Iterator[dict[str, Any]]:
        """Rows of the `subgroups` table, the clearest first."""
        told = 0
        while told < MOST_SUBGROUPS and len(self.taken) < _MOST_ROUNDS:
            if (clearest := self._clearest()) is None:
                return
            lead, evidence = clearest
            if not self._mostly_taken(lead) and (rows := list(self._describe(lead, evidence))):
                told += 1
                yield from rows
            self.taken.append(lead.slice)
            for proposer in self.proposers:
                proposer.leave_out(lead.slice)

    def _left(self, rows: Rows) -> Rows:
        return rows.filter(*(~found.holds for found in self.taken)) if self.taken else rows

    def _clearest(self) -> tuple[_Lead, Evidence] | None:
        leads = [lead for some in parallel(self._leads, self.proposers) for lead in some]
        leads.sort(key=lambda lead: -lead.promise)
        first = next(self._passing(leads), None)
        if first is None:
            self._note_few_clusters(leads)
            return None
        rivals = {lead.probe: lead for lead in reversed(leads) if lead.inquiry is first[0].inquiry}
        causes = [rival for rival in reversed(rivals.values()) if self._explains(rival, first[0])]
        return next(self._passing(causes), first)

    def _note_few_clusters(self, leads: Sequence[_Lead]) -> None:
        for lead in leads[:_TESTS_A_PROBE]:
            rows = self._left(lead.inquiry.rows).filter(lead.slice.holds)
            if "cluster" not in rows or lead.promise < _STANDS**2:
                return
            if count_units(rows, WHOLE)[0] >= _FEW_CLUSTERS:
                continue
            # It must be a fault of these clusters at least, as the rows alone would show.
            if lead.probe.test(
                self._left(lead.inquiry.rows).select(pl.exclude("cluster")), lead.slice
            ):
                count = rows.n_unique("cluster")
                doubt = f"lies in only {plural(count, 'cluster')}"
                if count >= _FEW_CLUSTERS:
                    doubt = f"is dominated by a few of its {count:,} clusters"
                self.untestable[lead.slice.words] = f"looks faulty, but {doubt}"
                return

    def _passing(self, leads: Sequence[_Lead]) -> Iterator[tuple[_Lead, Evidence]]:
        tested: Counter[Probe] = Counter()
        for lead in leads:
            tested[lead.probe] += 1
            if tested[lead.probe] <= _TESTS_A_PROBE:
                evidence = lead.probe.test(self._left(lead.inquiry.rows), lead.slice)
                if evidence and evidence.p_value * lead.factor < _ALPHA:
                    yield lead, evidence

    def _explains(self, cause: _Lead, effect: _Lead) -> bool:
        """Whether one slice only looks faulty because it holds some rows of the other."""

        def stands(lead: _Lead, without: _Lead) -> bool:
            rest = replace(lead.inquiry, rows=lead.inquiry.rows.filter(~without.slice.holds))
            return self._quick_z(rest, [(lead.probe, lead.slice)])[0] > _STANDS

        return cause.slice != effect.slice and stands(cause, effect) and not stands(effect, cause)

    def _leads(self, proposer: Proposer) -> list[_Lead]:
        """Those proposals whose quick z on all the rows comes near what their test asks."""
        inquiry, probes = proposer.inquiry, sum(len(p.inquiry.probes) for p in self.proposers)
        proposals = list(proposer.proposals())
        leads = []
        for (probe, found), z in zip(proposals, self._quick_z(inquiry, proposals), strict=True):
            choice = HUNCHES if probe.hunch else multiplicity(self.conditions, len(found.parts))
            factor = probes * choice
            if z + probe.leeway > -NormalDist().inv_cdf(_ALPHA / factor):
                leads.append(_Lead(z * z - 2 * log(factor), factor, inquiry, probe, found))
        return leads

    def _quick_z(self, inquiry: Inquiry, tried: Sequence[tuple[Probe, Slice]]) -> list[float]:
        if not tried:
            return []
        masks = {found: f"(in {i})" for i, found in enumerate(dict.fromkeys(s for _, s in tried))}
        terms = {mask: (found.holds, "plain") for found, mask in masks.items()}
        terms |= {name: (signal, "plain") for name, signal in inquiry.signals.items()}
        pairs = {(masks[found], name) for probe, found in tried for name in parameters(probe.z)}
        # The signals are weighted already, and the rows are taken to be independent.
        rows = self._left(inquiry.rows).select(pl.exclude(DESIGN))
        sums = add_up(rows, [WHOLE], Sums(terms, sorted(pairs), products_only=True))

        def z(probe: Probe, found: Slice) -> float:
            totals = {n: sums[product_name(masks[found], n)][0] for n in parameters(probe.z)}
            return float(z_of(probe.z, totals))

        return list(starmap(z, tried))

    def _mostly_taken(self, lead: _Lead) -> bool:
        """Whether it is only the fringe of a subgroup that was found before."""
        if not self.taken:
            return False
        inside = lead.inquiry.sample.filter(lead.slice.holds)
        return 2 * inside.filter(~found.holds for found in self.taken).height < inside.height

    def _describe(self, lead: _Lead, evidence: Evidence) -> Iterator[dict[str, Any]]:
        """For each model that fails in the subgroup, its most telling fault there."""
        suspects = [
            (get_args(Fault).index(probe.fault), -z, proposer.inquiry, probe)
            for proposer in self.proposers
            for probe, z in self._suspected(proposer, lead)
        ]
        told: dict[str, dict[str, Any]] = {}
        for *_, inquiry, probe in sorted(suspects, key=lambda entry: entry[:2]):
            if inquiry.model in told:
                continue
            own: Evidence | None = evidence
            if inquiry is not lead.inquiry or probe.fault != lead.probe.fault:
                own = probe.test(self._left(inquiry.rows), lead.slice)
                own = own if own and own.p_value < _ALSO_THERE else None
            if own and self.taken:
                own = probe.test(inquiry.rows, lead.slice)
            if own:
                p_value = evidence.p_value * lead.factor
                told[inquiry.model] = _row(inquiry, probe, lead.slice, own) | {"p_value": p_value}
        yield from sorted(told.values(), key=lambda row: row["model"] != lead.inquiry.model)

    def _suspected(self, proposer: Proposer, lead: _Lead) -> Iterator[tuple[Probe, float]]:
        inquiry, least = proposer.inquiry, -NormalDist().inv_cdf(_ALSO_THERE)
        tried = [
            (probe, lead.slice)
            for probe in inquiry.probes
            if not probe.hunch and proposer.allows(probe, lead.slice)
        ]
        for (probe, _), z in zip(tried, self._quick_z(inquiry, tried), strict=True):
            is_lead = inquiry is lead.inquiry and probe.fault == lead.probe.fault
            if is_lead or z + probe.leeway > least:
                yield probe, z


def _row(inquiry: Inquiry, probe: Probe, found: Slice, evidence: Evidence) -> dict[str, Any]:
    cases = totals_in(inquiry.rows, found, {})["n"]
    place = {"model": inquiry.model, "condition": found.sql, "description": found.words}
    fault = {"fault": probe.fault, "class": inquiry.class_, "n": int(np.round(cases))}
    return {**place, **fault, **evidence.figures}
