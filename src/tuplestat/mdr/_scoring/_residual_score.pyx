"""The residual score of one set, summed subject by subject.

The residuals r are centred in each stratum, on the set's own subjects. With cell sums S, the score
is J = sum S+ / sum r+, and the error is 2 - 2 J. For a yes/no response this is the error of
_exact.pyx, at a cost that does not grow with the strata.
"""

import numpy as np

cimport cython
from libc.math cimport NAN, fabs, fabsf, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memset

from tuplestat.mdr._scoring._cells cimport MOST_ROUGH_CELLS, lowest_bit
from tuplestat.mdr._scoring._set_scorer cimport SetScorer

cdef double TIE = 1e-12  # of a typical residual; above the rounding of a mean or a cell's sum

# A subject's residual, and the threshold that it pays. One with no one to compare has neither.
cdef struct Weight:
    double residual
    double charge

# The subjects of one stratum that a set lacks.
cdef struct Gap:
    int32_t stratum
    int32_t count
    double sum


@cython.final
cdef class ResidualScorer(SetScorer):
    cdef const double[::1] residuals
    cdef const int32_t[::1] starts
    cdef const uint16_t[::1] folds
    cdef int n_folds
    cdef bint validated, over_subsets, weighed_for_everyone
    cdef double epsilon, tie, total, fit_score, cv_score, gain
    cdef int32_t n_compared
    cdef Weight* weights
    cdef Weight* by_fold
    cdef double* contrasts
    # In single precision: the residuals, the same centred again, and the sizes of those.
    cdef const float[::1] unshifted
    cdef float* rough
    cdef float* magnitudes
    cdef double rough_total
    cdef const int32_t[::1] stratum_of
    cdef Gap* gaps
    cdef Py_ssize_t n_gaps

    def __init__(self, layout, scoring, Py_ssize_t max_cells):
        SetScorer.__init__(self, layout, 1)
        self.starts, self.n_folds = layout.stratum_starts, layout.n_folds
        segments = np.arange(len(layout.bounds) - 1)
        self.folds = np.repeat(segments % self.n_folds, np.diff(layout.bounds)).astype(np.uint16)
        self.validated = scoring.criterion.validated
        self.over_subsets, self.epsilon = scoring.criterion.over_subsets, scoring.epsilon
        self.weights = <Weight*>self.memory.take(layout.n_subjects * sizeof(Weight), False)
        self.by_fold = <Weight*>self.memory.take(self.n_folds * sizeof(Weight), False)
        self.contrasts = <double*>self.memory.take(max_cells * 8, False)
        self.rough = <float*>self.memory.take(64 * self.cells.n_words * 4, True)
        self.magnitudes = <float*>self.memory.take(64 * self.cells.n_words * 4, True)
        self.stratum_of = layout.stratum_of
        self.gaps = <Gap*>self.memory.take(layout.n_strata * sizeof(Gap), False)
        self.use(layout)

    def use(self, layout):
        SetScorer.use(self, layout)
        self.residuals, self.weighed_for_everyone = layout.residuals.values, False
        self.tie = TIE * np.abs(self.residuals).mean()
        self.unshifted = layout.residuals.values.astype(np.float32)
        self.rough_total = np.abs(self.residuals).sum()
        cdef Py_ssize_t stratum
        for stratum in range(self.starts.shape[0] - 1):
            self._shift(stratum, 0)

    def score_sets(
        self,
        const int32_t[::1] members,
        const int64_t[::1] first_member,
        double[:, ::1] values,  # out: error, fit error, chance, gain, score, subjects, accuracy
    ):
        cdef Py_ssize_t i
        cdef int order
        with nogil:
            for i in range(values.shape[0]):
                order = <int>(first_member[i + 1] - first_member[i])
                if not self._sum_cells(&members[first_member[i]], order, True):
                    values[i, 0] = NAN
                    continue
                values[i, 0], values[i, 1] = 2 - 2 * self.cv_score, 2 - 2 * self.fit_score
                values[i, 2], values[i, 3], values[i, 4] = 2, 2 * self.gain, self.scores[0]
                values[i, 5], values[i, 6] = self.n_compared, (1 + self.cv_score) / 2

    cdef bint score(self, const int32_t* members, int order) noexcept nogil:
        if self.least > 0 and self._falls_short(members, order):
            self.scores[0] = 0
            return True
        return self._sum_cells(members, order, self.over_subsets)

    cdef bint _falls_short(self, const int32_t* members, int order) noexcept nogil:
        """By rough sums, which are quick, and free of the screen's room for digits and drift."""
        cdef int n_cells = 1, member
        cdef int32_t n_missing
        cdef double fitted = 0, total = self.rough_total, rounding = 2.0**-17 * total
        cdef const uint64_t* mask
        for member in range(order):
            n_cells *= self.cells.n_levels[members[member]]
        if n_cells > MOST_ROUGH_CELLS:
            return False
        mask = self.cells.incomplete(members, order)
        n_missing = self._centre_roughly(mask)
        if mask != NULL:
            total = self.cells.sum_roughly(self.cells.everyone(), self.magnitudes)
            rounding += 2.0**-17 * total
            total -= self.cells.sum_roughly(mask, self.magnitudes)
        memset(self.contrasts, 0, n_cells * sizeof(double))
        self.cells.start(members, order)
        while (mask := self.cells.advance()) != NULL:
            self.contrasts[self.cells.index] = self.cells.sum_roughly(mask, self.rough)
            fitted += max(self.contrasts[self.cells.index], 0.0)
        if self.over_subsets:
            fitted -= self.best_subset(self.contrasts, members, order, n_cells)
        fitted = (fitted + rounding) * sqrt(1 - <double>n_missing / self.cells.n_subjects)
        return 4 * fitted < self.least * (total - rounding)

    cdef int32_t _centre_roughly(self, const uint64_t* incomplete) noexcept nogil:
        """Returns the number of subjects in `incomplete`."""
        cdef Py_ssize_t word, subject, k, n_gaps = 0
        cdef int32_t n_missing = 0, n_left
        cdef uint64_t subjects
        cdef Gap* gaps = self.gaps
        for k in range(self.n_gaps):
            self._shift(gaps[k].stratum, 0)
        for word in range(self.cells.n_words if incomplete != NULL else 0):
            subjects = incomplete[word]
            while subjects:
                subject = 64 * word + lowest_bit(subjects)
                subjects &= subjects - 1
                if n_gaps == 0 or gaps[n_gaps - 1].stratum != self.stratum_of[subject]:
                    gaps[n_gaps] = Gap(self.stratum_of[subject], 0, 0)
                    n_gaps += 1
                gaps[n_gaps - 1].count += 1
                gaps[n_gaps - 1].sum += self.residuals[subject]
        for k in range(n_gaps):
            n_left = self.starts[gaps[k].stratum + 1] - self.starts[gaps[k].stratum] - gaps[k].count
            self._shift(gaps[k].stratum, <float>(gaps[k].sum / max(n_left, 1)))
            n_missing += gaps[k].count
        self.n_gaps = n_gaps
        return n_missing

    cdef inline void _shift(self, Py_ssize_t stratum, float by) noexcept nogil:
        cdef const float* unshifted = &self.unshifted[0]
        cdef float* rough = self.rough
        cdef float* magnitudes = self.magnitudes
        cdef Py_ssize_t subject
        for subject in range(self.starts[stratum], self.starts[stratum + 1]):
            rough[subject] = unshifted[subject] + by
            magnitudes[subject] = fabsf(rough[subject])

    cdef bint _sum_cells(self, const int32_t* members, int order, bint needs_gain) noexcept nogil:
        cdef double fitted = 0, validated = 0, margin, chosen
        cdef int n_cells = 1, member, fold
        cdef const uint64_t* mask
        cdef Weight cell
        self._centre(self.cells.incomplete(members, order))
        if self.n_compared == 0:
            return False
        for member in range(order):
            n_cells *= self.cells.n_levels[members[member]]
        if needs_gain:
            memset(self.contrasts, 0, n_cells * sizeof(double))
        self.cells.start(members, order)
        while (mask := self.cells.advance()) != NULL:
            cell = self._sum_folds(mask)
            fitted += max(cell.residual, 0.0)
            self.contrasts[self.cells.index] = cell.residual
            for fold in range(self.n_folds):
                margin = cell.residual - self.by_fold[fold].residual
                if margin - (cell.charge - self.by_fold[fold].charge) > 1000 * self.tie:
                    validated += self.by_fold[fold].residual
        self.fit_score = min(fitted / self.total, 1.0)
        self.cv_score = min(validated / self.total, 1.0)
        if needs_gain:
            fitted -= self.best_subset(self.contrasts, members, order, n_cells)
            self.gain = max(fitted / self.total, 0.0)
        chosen = self.cv_score if self.validated else self.fit_score
        chosen = self.gain if self.over_subsets else chosen
        self.scores[0] = 2 * chosen * sqrt(<double>self.n_compared / self.cells.n_subjects)
        return True

    cdef Weight _sum_folds(self, const uint64_t* mask) noexcept nogil:
        cdef Weight cell = Weight(0, 0)
        cdef Weight* by_fold = self.by_fold
        cdef const Weight* weights = self.weights
        cdef const uint16_t* folds = &self.folds[0]
        cdef Py_ssize_t word, subject, fold
        cdef uint64_t subjects
        memset(by_fold, 0, self.n_folds * sizeof(Weight))
        for word in range(self.cells.n_words):
            subjects = mask[word]
            while subjects:
                subject = 64 * word + lowest_bit(subjects)
                subjects &= subjects - 1
                by_fold[folds[subject]].residual += weights[subject].residual
                by_fold[folds[subject]].charge += weights[subject].charge
        for fold in range(self.n_folds):
            cell.residual += by_fold[fold].residual
            cell.charge += by_fold[fold].charge
        return cell

    cdef void _centre(self, const uint64_t* incomplete) noexcept nogil:
        """Sets the weights for the subjects that are not in `incomplete`."""
        cdef const double* residuals = &self.residuals[0]
        cdef Py_ssize_t stratum, subject, start, stop
        cdef int32_t size
        cdef double mean, spread
        if incomplete == NULL and self.weighed_for_everyone:
            return
        self.weighed_for_everyone = incomplete == NULL
        self.total = self.n_compared = 0
        for stratum in range(self.starts.shape[0] - 1):
            start, stop = self.starts[stratum], self.starts[stratum + 1]
            size, mean, spread = <int32_t>(stop - start), 0, 0
            for subject in range(start, stop if incomplete != NULL else start):
                if _has(incomplete, subject):
                    size, mean = size - 1, mean - residuals[subject]
            if mean != 0:
                mean /= max(size, 1)
            for subject in range(start, stop):
                self.weights[subject] = Weight(residuals[subject] - mean, self.epsilon)
                if incomplete == NULL or not _has(incomplete, subject):
                    spread += fabs(residuals[subject] - mean)
            if spread > self.tie * (stop - start):
                self.total += spread / 2
                self.n_compared += size
            else:
                memset(self.weights + start, 0, (stop - start) * sizeof(Weight))


cdef inline bint _has(const uint64_t* mask, size_t subject) noexcept nogil:
    return mask[subject >> 6] >> (subject & 63) & 1
