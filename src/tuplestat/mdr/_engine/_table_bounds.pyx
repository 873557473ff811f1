"""The screens of the evidence and of the residual score. csrc/tables.h explains them."""

import numpy as np

from tuplestat._core._cpu import active_path
from tuplestat.mdr._scoring._residuals import MOST_DIGITS

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, uint32_t, uint64_t

from tuplestat.mdr._engine._tiles cimport (
    TS_DIGIT,
    TS_MAX_LIST,
    TS_NEGATIVE,
    Screen,
    ts_counts,
    ts_lanes,
)
from tuplestat.mdr._scoring._cells cimport lowest_bit
from tuplestat.mdr._scoring._evidence cimport surprise

cdef extern from "tables.h" nogil:
    ctypedef enum ts_table_kind:
        TS_CASES
        TS_BANDED_CASES
        TS_RESIDUALS
        TS_CONTRASTS

    enum:
        TS_QUANTITIES
        TS_TESTS

    ctypedef struct ts_table_state:
        ts_table_kind kind
        const uint64_t* tile
        size_t pair_words
        int n_cells, n_counted, n_lanes, order, rank, over_subsets
        int32_t shape[16]
        const float* risks
        float least_risk, most_risk, intercept, slope
        const float* critical[3]
        int uses[3]
        float cutoff, total, rounding, largest, n_missing, drift, lost
        float* drifts
        float* losses
        ts_lanes* table[3]
        ts_lanes* totals[3]
        ts_lanes* complete[3]
        ts_counts* kept
        ts_counts* counts
        float* list_weights
        float* fits
        float* bounds

    ctypedef struct ts_tables:
        void (*tally_tile)(ts_table_state*, const uint32_t*) noexcept nogil
        int (*bound_sets)(ts_table_state*, const uint32_t*) noexcept nogil

    const ts_tables* tables_for(int path)

cdef double FLOAT_ROUNDING = 2.0**-24
cdef float NO_CRITICAL_VALUE = -1e30


cdef class TableScreen(Screen):
    cdef const ts_tables* tables
    cdef ts_table_state state
    cdef const int32_t[::1] segment_bounds
    cdef const uint64_t[:, ::1] digit_masks
    cdef const int32_t[::1] digit_labels
    cdef uint64_t* with_digit

    def __init__(self, layout, plan, ts_table_kind kind):
        cdef ts_table_state* s = &self.state
        cdef Py_ssize_t n = layout.n_subjects, n_table_cells = plan.prefix_cells * plan.suffix_cells
        cdef int quantity
        if layout.residuals is None:
            self.segment_bounds = layout.bounds
            Screen.__init__(self, layout, plan, n, len(layout.bounds))
            self.allow_chains(plan, layout.bounds)
        else:
            self.segment_bounds = np.array([0, n], np.int32)
            Screen.__init__(self, layout, plan, (1 + MOST_DIGITS) * n, 64)
            self.with_digit = <uint64_t*>self.memory.take(self.cells.n_words * 8, False)
        self.tables, self.keeps_shape = tables_for(active_path()), True
        s.kind, s.order, s.tile, s.pair_words = kind, plan.order, self.tile, self.pair_words
        for quantity in range(TS_QUANTITIES):
            s.table[quantity] = self.rows(n_table_cells)
            s.totals[quantity] = self.rows(plan.suffix_cells)
            s.complete[quantity] = self.rows(plan.suffix_cells)
        cdef Py_ssize_t n_lists = self.segment_bounds.shape[0] + n // TS_MAX_LIST
        s.counts = <ts_counts*>self.rows(n_lists)
        s.list_weights = <float*>self.memory.take(2 * n_lists * sizeof(float), False)
        s.bounds = self.bounds[0]
        s.kept = self.kept

    def use(self, layout):
        if (residuals := layout.residuals) is not None:
            self.digit_masks = residuals.masks
            marks = np.where(residuals.signs < 0, TS_DIGIT | TS_NEGATIVE, TS_DIGIT)
            self.digit_labels = (residuals.places | marks).astype(np.int32)
        Screen.use(self, layout)

    cdef uint32_t* list_subjects(self, uint32_t* block, const uint64_t* mask) noexcept nogil:
        cdef int n_segments = <int>self.segment_bounds.shape[0] - 1
        cdef uint32_t* end = self.list_segments(block, mask, &self.segment_bounds[0], n_segments)
        return end if self.with_digit == NULL else self.list_digits(block, end, mask)

    cdef uint32_t* list_digits(
        self, uint32_t* block, uint32_t* end, const uint64_t* mask
    ) noexcept nogil:
        """Adds them to a block that reaches to `end`."""
        cdef Py_ssize_t digit, word
        cdef uint32_t* after
        cdef uint64_t* both = self.with_digit
        cdef const uint64_t* has_digit
        for digit in range(self.digit_labels.shape[0]):
            has_digit = &self.digit_masks[digit, 0]
            for word in range(self.cells.n_words):
                both[word] = mask[word] & has_digit[word]
            after = self.list_range(end, both, self.digit_labels[digit], 0, self.cells.n_subjects)
            if end[1] > 0:
                end = after
                block[1] += 1
        return end

    cdef void load_tile(self, const int32_t* suffixes, int order, int n_lanes) noexcept nogil:
        cdef ts_table_state* s = &self.state
        cdef int member
        Screen.load_tile(self, suffixes, order, n_lanes)
        s.n_cells, s.n_counted = self.n_cells, self.n_counted
        for member in range(order):
            s.shape[s.order - order + member] = self.suffix_shape[member]
        self.tables.tally_tile(s, self.everyone)

    cdef void take_prefix(self, const int32_t* members, int order, int n_lanes) noexcept nogil:
        cdef int member
        self.state.n_lanes = n_lanes
        for member in range(order):
            self.state.shape[member] = self.cells.n_levels[members[member]]


@cython.final
cdef class EvidenceScreen(TableScreen):
    cdef const float[::1] risks
    cdef float[:, ::1] critical
    cdef double allowances[3]
    cdef double unit, slack, radius, step
    # What the critical values and the line were found for.
    cdef double evidence
    cdef int n_table_cells, n_margins

    def __init__(self, layout, scoring, plan):
        cdef ts_table_state* s = &self.state
        cdef Py_ssize_t n = layout.n_subjects, n_table_cells = plan.prefix_cells * plan.suffix_cells
        cdef int test
        residuals = layout.residuals
        kind = TS_CASES if layout.n_strata == 1 else TS_BANDED_CASES
        TableScreen.__init__(self, layout, plan, kind if residuals is None else TS_RESIDUALS)
        s.fits = <float*>self.memory.take(4 * 64 * n_table_cells, False)
        self.critical = np.empty((TS_TESTS, n_table_cells + 1), np.float32)
        for test in range(TS_TESTS):
            self.allowances[test] = scoring.criterion.allowances[test]
            s.critical[test] = &self.critical[test, 0]
            s.uses[test] = self.allowances[test] < INFINITY
        self.unit, self.evidence, self.step = scoring.unit, INFINITY, 1
        self.slack = 1e-3 + 32 * FLOAT_ROUNDING * n
        if residuals is not None:
            self.step = residuals.step
            self.radius = residuals.error_norm + 4 * FLOAT_ROUNDING * n * sqrt(n_table_cells)
        elif kind == TS_BANDED_CASES:
            self.risks = layout.risks.astype(np.float32)
            s.risks, s.least_risk, s.most_risk = &self.risks[0], min(self.risks), max(self.risks)
            # A cell that is derived from the totals inherits their rounding.
            error = 4 * FLOAT_ROUNDING * sqrt(layout.n_strata) * np.diff(layout.bounds)[1::2].sum()
            n_derived = plan.prefix_cells + plan.suffix_cells
            self.slack += 4 * error * n_derived / min(s.least_risk, 1 - s.most_risk)
        self.use(layout)

    cdef bint bound_sets(
        self, int slot, const int32_t* members, int order, int n_lanes, const float* cutoffs
    ) noexcept nogil:
        cdef ts_table_state* s = &self.state
        cdef double evidence = cutoffs[0] * self.unit
        cdef int n_table_cells = 1, df = 1, most_levels = 1, member
        self.take_prefix(members, order, n_lanes)
        for member in range(s.order):
            n_table_cells *= s.shape[member]
            df *= s.shape[member] - 1
            most_levels = max(most_levels, s.shape[member])
        # A slightly lower floor lets a few more sets through, and is not worth new values.
        if not self.evidence <= evidence < self.evidence + 0.05 + 0.002 * fabs(evidence):
            self._find_critical_values(evidence)
            self.n_table_cells = 0
        if (
            self.n_table_cells != n_table_cells
            or self.n_margins != n_table_cells // most_levels
            or s.rank != n_table_cells - df
        ):
            self.n_table_cells, s.rank = n_table_cells, n_table_cells - df
            self.n_margins = n_table_cells // most_levels
            self._find_line()
        return self.tables.bound_sets(s, self.prefixes[slot])

    cdef void _find_critical_values(self, double evidence) noexcept nogil:
        """In the screen's units, with room for the digits' errors and for rounding."""
        cdef int test, df, found_for
        cdef double wanted, statistic, root
        self.evidence = evidence
        for test in range(TS_TESTS):
            wanted, statistic, found_for = evidence * (1 - 1e-6) - self.allowances[test], 0, 0
            for df in range(1, self.critical.shape[1] if self.state.uses[test] else 0):
                if wanted > 0 and 32 * df > 33 * found_for:  # a lower df's value is safe
                    statistic, found_for = _just_short_of(wanted, df, statistic), df
                root = sqrt(max(statistic - self.slack, 0.0)) - self.radius
                self.critical[test, df] = (
                    <float>((root / self.step) ** 2 * (1 - 1e-5)) if root > 0 else NO_CRITICAL_VALUE
                )

    cdef void _find_line(self) noexcept nogil:
        """Below the joint statistic that a set needs, by the number of its cells with a subject."""
        cdef ts_table_state* s = &self.state
        cdef int n_held, last = self.n_table_cells, knee = 1
        while knee < last and self._needed(knee + 1) <= self._needed(1):
            knee += 1
        s.slope = (self._needed(last) - self._needed(knee)) / max(last - knee, 1)
        s.intercept = INFINITY
        for n_held in range(1, last + 1):
            s.intercept = min(s.intercept, self._needed(n_held) - s.slope * n_held)

    cdef float _needed(self, int n_held) noexcept nogil:
        """No statistic exceeds the joint one, and no null model has more parameters than these."""
        cdef int[3] n_parameters = [1, self.n_margins, self.state.rank]
        cdef float needed = 0
        cdef int test
        for test in range(TS_TESTS):
            if self.state.uses[test]:
                needed = max(needed, self.critical[test, max(n_held - n_parameters[test], 1)])
        return needed if needed > 0 else -1 - self.slack


cdef double _just_short_of(double wanted, int df, double low) noexcept nogil:
    """A statistic whose surprise is a little less than `wanted`, as that of `low` is."""
    cdef double width = 1 + low / 16
    while surprise(low + width, df) < wanted:
        low, width = low + width, 2 * width
    while width > 0.01 + 1e-4 * low:
        width /= 2
        if surprise(low + width, df) < wanted:
            low += width
    return low


# What the subjects that a prefix or a suffix lacks take with them. `lost` is the sum of their |r|.
# `drift` is the sum over strata of |the sum of their r|, which centring spreads over the rest.
cdef struct Absent:
    float count
    float lost
    float drift


@cython.final
cdef class ResidualScreen(TableScreen):
    cdef const double[::1] residuals
    cdef const int32_t[::1] stratum_of
    cdef double step
    cdef Py_ssize_t n_table_cells
    cdef Absent* absent

    def __init__(self, layout, scoring, plan):
        TableScreen.__init__(self, layout, plan, TS_CONTRASTS)
        self.state.over_subsets = scoring.criterion.over_subsets
        self.state.drifts = <float*>self.memory.take(sizeof(ts_lanes), True)
        self.state.losses = <float*>self.memory.take(sizeof(ts_lanes), True)
        self.absent = <Absent*>self.memory.take(plan.block_size * sizeof(Absent), False)
        self.stratum_of = layout.stratum_of
        self.n_table_cells = plan.prefix_cells * plan.suffix_cells
        self.use(layout)

    def use(self, layout):
        cdef ts_table_state* s = &self.state
        TableScreen.use(self, layout)
        self.residuals, self.step = layout.residuals.values, layout.residuals.step
        sizes = np.abs(self.residuals) / self.step
        s.total, s.largest = sizes.sum() * (1 - 1e-6), sizes.max()
        s.rounding = layout.residuals.error_sum / self.step
        s.rounding += 4 * FLOAT_ROUNDING * (self.n_table_cells + 8) * (s.total + s.rounding)

    cdef uint32_t* list_cell(self, uint32_t* block, const uint64_t* mask) noexcept nogil:
        block[1] = 0
        return self.list_digits(block, block + 2, mask)

    cdef void list_prefix(self, int slot, const int32_t* members, int order) noexcept nogil:
        Screen.list_prefix(self, slot, members, order)
        self.absent[slot] = self._absent_from(members, order)

    cdef void load_tile(self, const int32_t* suffixes, int order, int n_lanes) noexcept nogil:
        cdef Absent absent
        cdef int lane
        TableScreen.load_tile(self, suffixes, order, n_lanes)
        for lane in range(n_lanes):
            absent = self._absent_from(suffixes + lane * order, order)
            self.state.drifts[lane], self.state.losses[lane] = absent.drift, absent.lost

    cdef Absent _absent_from(self, const int32_t* members, int order) noexcept nogil:
        cdef const uint64_t* mask = self.cells.incomplete(members, order)
        cdef double lost = 0, drift = 0, in_stratum = 0
        cdef Py_ssize_t word, subject, count = 0
        cdef int32_t stratum = 0
        cdef uint64_t subjects
        for word in range(self.cells.n_words if mask != NULL else 0):
            subjects = mask[word]
            while subjects:
                subject = 64 * word + lowest_bit(subjects)
                subjects &= subjects - 1
                if self.stratum_of[subject] != stratum:
                    drift, in_stratum = drift + fabs(in_stratum), 0
                    stratum = self.stratum_of[subject]
                in_stratum += self.residuals[subject]
                lost += fabs(self.residuals[subject])
                count += 1
        return Absent(count, lost / self.step, (drift + fabs(in_stratum)) / self.step)

    cdef bint bound_sets(
        self, int slot, const int32_t* members, int order, int n_lanes, const float* cutoffs
    ) noexcept nogil:
        cdef ts_table_state* s = &self.state
        cdef Absent absent = self.absent[slot]
        self.take_prefix(members, order, n_lanes)
        s.cutoff, s.n_missing, s.lost, s.drift = cutoffs[0], absent.count, absent.lost, absent.drift
        return self.tables.bound_sets(s, self.prefixes[slot])
