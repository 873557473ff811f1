"""The evidence for one set: the least surprise, -log p, of the tests that the criterion names.

A test's statistic is the deviance of the set's table: from the null model (joint), from the table
of each subset (conditional), or from the fit of all lower-order effects (interaction). Cases have
the binomial deviance, with each cell's offset from its subjects' risks. Residuals, whose variance
is 1, have a sum of squares. Degrees of freedom count the cells that hold a subject.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, M_PI, erfc, exp, fabs, log, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from tuplestat.mdr._scoring._cells cimport MAX_ORDER, MOST_ROUGH_CELLS, lowest_bit
from tuplestat.mdr._scoring._set_scorer cimport SetScorer

cdef int MOST_ITERATIONS = 200
cdef double LONGEST_STEP = 5  # in log odds

cdef struct Tally:
    double size
    double sum
    double expected


cdef double surprise(double statistic, int df) noexcept nogil:
    """-log of the chi-squared upper tail, which is exp(-half) times a finite sum."""
    cdef double half = statistic / 2, power = df % 2 / 2.0, term = 1, total = 0, log_scale = 0
    if df < 1 or half <= 0:
        return 0
    if df % 2:
        term = 2 * sqrt(half / M_PI)
        total = exp(half) * erfc(sqrt(half)) if half < 600 else 1 / sqrt(M_PI * (half + 1))
    while power < df / 2.0:
        total += term
        power += 1
        term *= half / power
        if term > 1e200:
            total, term, log_scale = total * 1e-200, term * 1e-200, log_scale + log(1e200)
    return max(half - log(total) - log_scale, 0.0)


def surprises(const double[::1] statistics, int df):
    cdef double[::1] found = np.empty(statistics.shape[0])
    cdef Py_ssize_t i
    for i in range(statistics.shape[0]):
        found[i] = surprise(statistics[i], df)
    return np.asarray(found)


@cython.final
cdef class EvidenceScorer(SetScorer):
    cdef bint binomial
    cdef double unit, joint_allowance, conditional_allowance, interaction_allowance
    cdef const int32_t[::1] bounds
    cdef const double[::1] risks, residuals
    cdef float* rough_residuals
    cdef int32_t* counts
    cdef int order, n_cells, n_held
    cdef int32_t shape[MAX_ORDER]
    cdef Tally* table
    # The lower-order model, on the cells that hold a subject. A cell's predictor is the sum of the
    # effects from first_effect[cell] on.
    cdef int n_effects
    cdef Tally* held
    cdef int32_t* number_of_effect
    cdef int32_t* first_effect
    cdef int32_t* effects
    cdef double* hessian
    cdef double* gradient
    cdef double* predictor
    cdef double* change
    cdef double* fitted
    cdef double* variance
    cdef bint* independent

    def __init__(self, layout, scoring, Py_ssize_t max_cells):
        cdef Py_ssize_t subject
        SetScorer.__init__(self, layout, 1)
        allowances, self.unit = scoring.criterion.allowances, scoring.unit
        self.joint_allowance, self.conditional_allowance, self.interaction_allowance = allowances
        self.binomial, self.bounds = layout.residuals is None, layout.bounds
        if self.binomial:
            self.risks = layout.risks
        else:
            self.residuals = layout.residuals.values
            self.rough_residuals = <float*>self.memory.take(64 * self.cells.n_words * 4, True)
            for subject in range(self.residuals.shape[0]):
                self.rough_residuals[subject] = <float>self.residuals[subject]
        self.counts = <int32_t*>self.memory.take(len(layout.bounds) * 4, False)
        self.table = <Tally*>self.memory.take(max_cells * sizeof(Tally), False)
        if self.interaction_allowance == INFINITY:
            return
        self.held = <Tally*>self.memory.take(max_cells * sizeof(Tally), False)
        self.number_of_effect = <int32_t*>self.memory.take(max_cells * 4, False)
        self.first_effect = <int32_t*>self.memory.take((max_cells + 1) * 4, False)
        self.effects = <int32_t*>self.memory.take(max_cells * max_cells * 4, False)
        self.hessian = <double*>self.memory.take(max_cells * max_cells * 8, False)
        self.independent = <bint*>self.memory.take(max_cells * sizeof(bint), False)
        self.gradient, self.predictor = self._numbers(max_cells), self._numbers(max_cells)
        self.change, self.fitted = self._numbers(max_cells), self._numbers(max_cells)
        self.variance = self._numbers(max_cells)

    cdef double* _numbers(self, Py_ssize_t count) except NULL:
        return <double*>self.memory.take(count * 8, False)

    def score_singles(self, int32_t first, int32_t count, int n_levels):
        """Of so many factors from `first`: each one's score, or NaN, and by level its subjects
        and what their sum exceeds the null model's by."""
        cdef int32_t factor, level
        cdef Tally tally
        cdef double[::1] scores = np.full(count, np.nan)
        cdef double[:, ::1] sizes = np.zeros((count, n_levels))
        cdef double[:, ::1] excess = np.zeros((count, n_levels))
        with nogil:
            for factor in range(first, first + count):
                if not self.score(&factor, 1):
                    continue
                scores[factor - first] = self.scores[0] * self.unit
                for level in range(self.n_cells):
                    tally = self.table[level]
                    sizes[factor - first, level] = tally.size
                    excess[factor - first, level] = tally.sum - tally.expected
        return np.asarray(scores), np.asarray(sizes), np.asarray(excess)

    cdef bint score(self, const int32_t* members, int order) noexcept nogil:
        cdef double least = self.least * self.unit
        # Rough sums move a statistic's root by under 2^-19 sqrt(n), and no root passes sqrt(n).
        cdef double lowered = least - 2.0**-17 * self.cells.n_subjects
        cdef int n_cells = 1, member
        for member in range(order):
            n_cells *= self.cells.n_seen[members[member]]
        if not self.binomial and lowered > 0 and n_cells <= MOST_ROUGH_CELLS:
            if not self._score(members, order, lowered, True):
                return False
            if self.scores[0] * self.unit < lowered:
                return True
        return self._score(members, order, least, False)

    cdef bint _score(
        self, const int32_t* members, int order, double least, bint roughly
    ) noexcept nogil:
        cdef double joint, subset, evidence
        cdef int member, n_margins, inner
        if not self._tabulate(members, order, roughly):
            return False
        joint = self._margin_deviance(1, 1, &self.n_held)
        evidence = surprise(joint, self.n_held - 1) + self.joint_allowance
        inner = self.n_cells
        for member in range(order if self.conditional_allowance < INFINITY else 0):
            inner //= self.shape[member]
            subset = self._margin_deviance(self.shape[member], inner, &n_margins)
            subset = surprise(joint - subset, self.n_held - n_margins)
            evidence = min(evidence, subset + self.conditional_allowance)
        if evidence >= least and evidence > self.interaction_allowance:
            subset = self._interaction(least - self.interaction_allowance)
            evidence = min(evidence, subset + self.interaction_allowance)
        self.scores[0] = evidence / self.unit
        return True

    cdef bint _tabulate(self, const int32_t* given, int order, bint roughly) noexcept nogil:
        """Fills the table. The null model is centred on the set's own subjects."""
        cdef int32_t members[MAX_ORDER]
        cdef int member, place, cell
        cdef const uint64_t* mask
        cdef Tally whole = Tally(0, 0, 0)
        cdef Tally* tally
        cdef double odds, raised
        for member in range(order):  # ascending, so that rounding never depends on the scan
            place = member
            while place > 0 and members[place - 1] > given[member]:
                members[place] = members[place - 1]
                place -= 1
            members[place] = given[member]
        self.order, self.n_cells = order, 1
        for member in range(order):
            self.shape[member] = self.cells.n_levels[members[member]]
            self.n_cells *= self.shape[member]
        memset(self.table, 0, self.n_cells * sizeof(Tally))
        self.cells.start(members, order)
        while (mask := self.cells.advance()) != NULL:
            self.table[self.cells.index] = self._rough_tally(mask) if roughly else self._tally(mask)
            _add(&whole, self.table + self.cells.index)
        if whole.size == 0 or self.binomial and (whole.sum == 0 or whole.sum == whole.size):
            return False
        if self.binomial:
            odds = whole.sum * (whole.size - whole.expected)
            odds /= (whole.size - whole.sum) * whole.expected
        for cell in range(self.n_cells):
            tally = self.table + cell
            if not self.binomial:
                tally.expected = tally.size * whole.sum / whole.size
            elif tally.size > 0:
                raised = tally.expected * odds
                tally.expected = tally.size * raised / (raised + tally.size - tally.expected)
        return True

    cdef Tally _rough_tally(self, const uint64_t* mask) noexcept nogil:
        cdef int32_t[2] everyone = [0, self.cells.n_subjects]
        self.cells.count(mask, everyone, 1, self.counts)
        return Tally(self.counts[0], self.cells.sum_roughly(mask, self.rough_residuals), 0)

    cdef Tally _tally(self, const uint64_t* mask) noexcept nogil:
        cdef Tally tally = Tally(0, 0, 0)
        cdef Py_ssize_t band, word
        cdef int32_t size = 0
        cdef uint64_t subjects
        if self.binomial:
            self.cells.count(mask, &self.bounds[0], <int>self.bounds.shape[0] - 1, self.counts)
            for band in range(self.risks.shape[0]):
                size = self.counts[2 * band] + self.counts[2 * band + 1]
                tally.size += size
                tally.sum += self.counts[2 * band + 1]
                tally.expected += size * self.risks[band]
            return tally
        for word in range(self.cells.n_words):
            subjects = mask[word]
            while subjects:
                tally.sum += self.residuals[64 * word + lowest_bit(subjects)]
                subjects &= subjects - 1
                size += 1
        tally.size = size
        return tally

    cdef double _margin_deviance(self, int n_levels, int inner, int* n_held) noexcept nogil:
        """That of the table which is left when `n_levels` cells, `inner` apart, are summed."""
        cdef double deviance = 0
        cdef int outer, cell, level
        cdef Tally margin
        n_held[0] = 0
        for outer in range(self.n_cells // (n_levels * inner)):
            for cell in range(inner):
                margin = Tally(0, 0, 0)
                for level in range(n_levels):
                    _add(&margin, self.table + (outer * n_levels + level) * inner + cell)
                if margin.size > 0:
                    n_held[0] += 1
                    deviance += self._deviance(
                        &margin, margin.expected, margin.size - margin.expected
                    )
        return deviance

    cdef inline double _deviance(
        self, const Tally* t, double cases, double controls
    ) noexcept nogil:
        cdef double half = 0
        if not self.binomial:
            return (t.sum - cases) * (t.sum - cases) / t.size
        if t.sum > 0:
            half += t.sum * log(t.sum / cases)
        if t.sum < t.size:
            half += (t.size - t.sum) * log((t.size - t.sum) / controls)
        return 2 * half

    cdef double _interaction(self, double least) noexcept nogil:
        """Newton's method. The deviance only falls, so it stops once the surprise is too low."""
        cdef int df = self.n_held - self._find_effects(), cell, _
        cdef double deviance, before, length
        cdef Tally* t
        if df < 1:
            return 0
        for cell in range(self.n_held):
            t = self.held + cell
            self.predictor[cell] = (
                log(t.expected / (t.size - t.expected)) if self.binomial else t.expected / t.size
            )
            self.change[cell] = 0
        deviance = self._fit(0)
        for _ in range(MOST_ITERATIONS if self.binomial else 1):
            if least > 0 and surprise(deviance, df) < least:
                break
            before, length = deviance, self._newton_step()
            while (deviance := self._fit(length)) > before + 1e-9 and length > 1e-12:
                length /= 2
            for cell in range(self.n_held):
                self.predictor[cell] += length * self.change[cell]
            if before - deviance < 1e-11:
                break
        return surprise(deviance, df)

    cdef int _find_effects(self) noexcept nogil:
        """Returns the model's rank. An effect is named by a cell, of whose factors it takes those
        that are not at their first level. A cell has each one that it matches, but for itself."""
        cdef int32_t parts[MAX_ORDER]
        cdef int cell, member, stride, n_parts, chosen, effect, n_held = 0, n_entries = 0, rank = 0
        memset(self.number_of_effect, 255, self.n_cells * 4)
        self.n_effects = 0
        for cell in range(self.n_cells):
            if self.table[cell].size == 0:
                continue
            stride, n_parts = self.n_cells, 0
            for member in range(self.order):
                stride //= self.shape[member]
                parts[n_parts] = cell // stride % self.shape[member] * stride
                n_parts += parts[n_parts] > 0
            self.held[n_held], self.first_effect[n_held] = self.table[cell], n_entries
            self.variance[n_held] = 1
            n_held += 1
            for chosen in range((1 << n_parts) - (n_parts == self.order)):
                effect = 0
                for member in range(n_parts):
                    effect += parts[member] * (chosen >> member & 1)
                if self.number_of_effect[effect] < 0:
                    self.number_of_effect[effect] = self.n_effects
                    self.independent[self.n_effects] = True
                    self.n_effects += 1
                self.effects[n_entries] = self.number_of_effect[effect]
                n_entries += 1
        self.first_effect[n_held] = n_entries
        if n_held == self.n_cells:
            return self.n_effects
        self._factorise(1e-9)
        for effect in range(self.n_effects):
            self.independent[effect] = self.hessian[effect * (self.n_effects + 1)] > 0
            rank += self.independent[effect]
        return rank

    cdef void _factorise(self, double tolerance) noexcept nogil:
        """The Hessian's Cholesky factor, with the inverse of each pivot, or 0 if it has none."""
        cdef Py_ssize_t n = self.n_effects, cell, i, j, k
        cdef double* matrix = self.hessian
        cdef double left
        memset(matrix, 0, n * n * 8)
        for cell in range(self.n_held):
            for i in range(self.first_effect[cell], self.first_effect[cell + 1]):
                for j in range(self.first_effect[cell], self.first_effect[cell + 1]):
                    matrix[self.effects[i] * n + self.effects[j]] += self.variance[cell]
        for i in range(n):
            for j in range(i + 1):
                left = matrix[i * n + j]
                for k in range(j):
                    left -= matrix[i * n + k] * matrix[j * n + k]
                if j < i:
                    matrix[i * n + j] = left * matrix[j * n + j]
                elif self.independent[i] and left > tolerance * matrix[i * n + i]:
                    matrix[i * n + i] = 1 / sqrt(left)
                else:
                    matrix[i * n + i] = 0

    cdef double _newton_step(self) noexcept nogil:
        """Fills `change`, and returns how much of it to try."""
        cdef Py_ssize_t n = self.n_effects, cell, i, j
        cdef double* x = self.gradient
        cdef double longest = 0
        self._factorise(1e-14)
        memset(x, 0, n * 8)
        for cell in range(self.n_held):
            for i in range(self.first_effect[cell], self.first_effect[cell + 1]):
                x[self.effects[i]] += self.held[cell].sum - self.fitted[cell]
        for i in range(n):
            for j in range(i):
                x[i] -= self.hessian[i * n + j] * x[j]
            x[i] *= self.hessian[i * n + i]
        for i in range(n - 1, -1, -1):
            x[i] *= self.hessian[i * n + i]
            for j in range(i):
                x[j] -= self.hessian[i * n + j] * x[i]
        for cell in range(self.n_held):
            self.change[cell] = 0
            for i in range(self.first_effect[cell], self.first_effect[cell + 1]):
                self.change[cell] += x[self.effects[i]]
            longest = max(longest, fabs(self.change[cell]))
        return LONGEST_STEP / longest if self.binomial and longest > LONGEST_STEP else 1

    cdef double _fit(self, double length) noexcept nogil:
        """The deviance at this much of the change. Leaves the fitted sums and their variances."""
        cdef double deviance = 0, predictor, odds, controls = 0, size
        cdef int cell
        for cell in range(self.n_held):
            predictor = self.predictor[cell] + length * self.change[cell]
            size = self.held[cell].size
            if self.binomial:
                odds = exp(max(min(predictor, 200.0), -200.0))
                controls = size / (1 + odds)
                self.fitted[cell] = odds * controls
                self.variance[cell] = self.fitted[cell] * controls / size
            else:
                self.fitted[cell], self.variance[cell] = size * predictor, size
            deviance += self._deviance(self.held + cell, self.fitted[cell], controls)
        return deviance


cdef inline void _add(Tally* total, const Tally* part) noexcept nogil:
    total.size += part.size
    total.sum += part.sum
    total.expected += part.expected
