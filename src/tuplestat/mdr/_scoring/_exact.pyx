"""The exact errors of one set, from its table of cells, strata, classes and folds.

Cases weigh a positive amount and controls a negative one. A cell's contrast is the sum of its
subjects' weights, and calling it high risk lowers the error by twice that.
"""

from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

# Above the rounding of a cell's weighted sum, and below the least sum that is not a tie.
cdef double TIE = 4e-15
# Compilers turn a product with a comparison into a branch, which would be mispredicted.
cdef double[2] ZERO_ONE = [0, 1]


cdef class ErrorScorer(SetScorer):
    def __init__(self, layout, scoring, Py_ssize_t max_cells):
        SetScorer.__init__(self, layout, layout.n_folds)
        self.bounds = layout.bounds
        self.n_classes, self.n_folds = 2 * layout.n_strata, layout.n_folds
        criterion, self.epsilon = scoring.criterion, scoring.epsilon
        self.validated, self.over_subsets = criterion.validated, criterion.over_subsets
        self.by_training_part = criterion.by_training_part
        self.pooled = scoring.pooled and not self.by_training_part
        self.penalized = scoring.penalty is not None
        self.control_penalty, self.case_penalty = scoring.relative_penalty

        cdef Py_ssize_t n_segments = self.n_classes * self.n_folds
        # Each has an allocation of its own, so that AddressSanitizer sees it end.
        self.training = <Balance*>self.memory.take(self.n_folds * sizeof(Balance), False)
        self.held_out = <Balance*>self.memory.take(self.n_folds * sizeof(Balance), False)
        self.counts = <int32_t*>self.memory.take(n_segments * 4, False)
        self.sizes = <int32_t*>self.memory.take(self.n_classes * 4, False)
        self.totals = <int32_t*>self.memory.take(self.n_classes * 4, False)
        self.rule_weights = <double*>self.memory.take(n_segments * 8, False)
        self.test_weights = <double*>self.memory.take(n_segments * 8, False)
        self.weights = <double*>self.memory.take(self.n_classes * 8, False)
        self.margins = <double*>self.memory.take(self.n_folds * 8, False)
        self.contrasts = <double*>self.memory.take(max_cells * 8, False)

    def score_sets(
        self,
        const int32_t[::1] members,
        const int64_t[::1] first_member,
        const int64_t[::1] first_cell,
        double[:, ::1] values,  # out: error, fit error, chance, gain, score, subjects, accuracy
        int32_t[:, :, ::1] tables,  # out, zeroed
        uint8_t[::1] high,  # out, zeroed
    ):
        cdef Py_ssize_t i
        with nogil:
            for i in range(values.shape[0]):
                if not self._tabulate(
                    &members[first_member[i]],
                    <int>(first_member[i + 1] - first_member[i]),
                    &tables[first_cell[i], 0, 0],
                    &high[first_cell[i]],
                ):
                    values[i, 0] = NAN
                    continue
                values[i, 0], values[i, 1], values[i, 2] = self.error, self.fit_error, self.chance
                values[i, 3], values[i, 4] = self.gain, self.scores[0]
                values[i, 5], values[i, 6] = self.whole.n_subjects, self.balanced_accuracy

    def score_training(
        self,
        const int32_t[::1] members,
        const int64_t[::1] first_member,
        double[:, ::1] scores,  # out: one a set and fold
    ):
        cdef Py_ssize_t i, fold
        cdef int order
        with nogil:
            for i in range(scores.shape[0]):
                order = <int>(first_member[i + 1] - first_member[i])
                if self.score(&members[first_member[i]], order):
                    for fold in range(self.n_folds):
                        scores[i, fold] = self.scores[fold]

    cdef bint loses_more(
        self, const int32_t* members, int order, int prefix_order, int n_skipped, double allowance
    ) noexcept nogil:
        """Whether pooled cross-validation costs the score more than `allowance`, outside the first
        cells of the prefix. No cell's loss is negative, so the answer often comes early."""
        cdef const uint64_t* mask
        cdef Verdict cell
        self._weigh(self.cells.incomplete(members, order))
        if self.whole.n_subjects == 0:
            return True
        allowance /= 2 * sqrt(<double>self.whole.n_subjects / self.cells.n_subjects)
        self.cells.start(members, order)
        self.cells.skip(prefix_order, n_skipped)
        while allowance >= 0 and (mask := self.cells.advance()) != NULL:
            cell = self._judge(mask)
            allowance -= cell.fitted - cell.validated
        return allowance < 0

    cdef bint score(self, const int32_t* members, int order) noexcept nogil:
        return self._tabulate(members, order, NULL, NULL)

    cdef bint _tabulate(
        self, const int32_t* members, int order, int32_t* table, uint8_t* high
    ) noexcept nogil:
        cdef int n_folds = self.n_folds, n_classes = self.n_classes, n_cells = 1, fold, c
        cdef bint needs_gain = table != NULL or self.over_subsets
        cdef double fitted = 0, validated = 0, shrink
        cdef Verdict cell
        cdef const uint64_t* mask

        self._weigh(self.cells.incomplete(members, order))
        if self.whole.n_subjects == 0:
            return False
        shrink = sqrt(<double>self.whole.n_subjects / self.cells.n_subjects)
        if needs_gain:
            for c in range(order):
                n_cells *= self.cells.n_levels[members[c]]
            memset(self.contrasts, 0, n_cells * sizeof(double))
        memset(self.scores, 0, n_folds * sizeof(double))

        self.balanced_accuracy = 0.5
        self.cells.start(members, order)
        while (mask := self.cells.advance()) != NULL:
            cell = self._judge(mask)
            fitted, validated = fitted + cell.fitted, validated + cell.validated
            if self.by_training_part:
                for fold in range(n_folds):
                    self.scores[fold] += max(self.margins[fold], 0.0)
            if needs_gain:
                self.contrasts[self.cells.index] = cell.contrast
            if table != NULL:
                for c in range(n_classes):
                    if self.weights[c] != 0:
                        table[<Py_ssize_t>self.cells.index * n_classes + c] = self.totals[c]
                high[self.cells.index] = cell.contrast > cell.tie
                if self.penalized:
                    self.balanced_accuracy += self._accuracy_of_cell(cell.tie)

        if self.by_training_part:
            for fold in range(n_folds):
                self.scores[fold] = _training_score(
                    self.scores[fold], self.training[fold], self.cells.n_subjects
                )
            return True
        if self.error_of_no_cell == INFINITY:
            return False
        self.chance = 2 * min(self.whole.cases, self.whole.controls)
        self.fit_error = _snap(2 * (self.whole.cases - fitted))
        self.error = _snap(self.error_of_no_cell - 2 * validated)
        if not self.penalized:
            self.balanced_accuracy = 1 - self.error / 4
        if needs_gain:
            fitted -= self.best_subset(self.contrasts, members, order, n_cells)
            self.gain = _snap(2 * fitted)
        if self.over_subsets:
            self.scores[0] = shrink * self.gain
        else:
            self.scores[0] = shrink * (
                self.chance - (self.error if self.validated else self.fit_error)
            )
        return True

    cdef Verdict _judge(self, const uint64_t* mask) noexcept nogil:
        self.cells.count(mask, &self.bounds[0], self.n_classes * self.n_folds, self.counts)
        # A constant lets the compiler unroll the usual case.
        return _judge_cell(self, 2) if self.n_classes == 2 else _judge_cell(self, self.n_classes)

    cdef double _accuracy_of_cell(self, double tie) noexcept nogil:
        """What the cell just counted adds to the balanced accuracy, which ignores the penalties."""
        cdef double added = 0, penalty
        cdef int fold, c, segment
        cdef Balance part
        for fold in range(self.n_folds):
            part = self.whole if self.pooled else self.held_out[fold]
            if self.margins[fold] > tie and part.n_subjects > 0:
                for c in range(self.n_classes):
                    segment = c * self.n_folds + fold
                    penalty = part.cases if c % 2 else part.controls
                    added += self.test_weights[segment] * self.counts[segment] / penalty
        return added / 2

    cdef void _weigh(self, const uint64_t* incomplete) noexcept nogil:
        """Sets the weights for the subjects that are not in `incomplete`."""
        cdef int n_folds = self.n_folds, n_segments = self.n_classes * n_folds, segment, c
        cdef double shift
        if incomplete == NULL and self.weighed_for_everyone:
            return
        self.weighed_for_everyone = incomplete == NULL
        if incomplete == NULL:
            memset(self.counts, 0, n_segments * sizeof(int32_t))
        else:
            self.cells.count(incomplete, &self.bounds[0], n_segments, self.counts)
        for c in range(self.n_classes):
            self.sizes[c] = 0
            for segment in range(c * n_folds, (c + 1) * n_folds):
                self.counts[segment] = (
                    self.bounds[segment + 1] - self.bounds[segment] - self.counts[segment]
                )
                self.sizes[c] += self.counts[segment]
        self.whole = self._balance(self.sizes, self.weights, 1)

        if self.pooled:
            self.error_of_no_cell = 2 * self.whole.cases
            for c in range(self.n_classes):
                for segment in range(c * n_folds, (c + 1) * n_folds):
                    self.rule_weights[segment] = self.test_weights[segment] = self.weights[c]
        else:
            self._weigh_folds()
        if not self.by_training_part:
            # The threshold of epsilon, as a charge on every subject.
            for c in range(0, self.n_classes, 2):
                for segment in range(c * n_folds, (c + 1) * n_folds):
                    shift = self.rule_weights[segment + n_folds] - self.rule_weights[segment]
                    self.rule_weights[segment] -= self.epsilon * shift
                    self.rule_weights[segment + n_folds] -= self.epsilon * shift

    cdef void _weigh_folds(self) noexcept nogil:
        """Equation (4) to the letter: each fold, and each training part, has its own weights."""
        cdef int n_folds = self.n_folds, n_tested = 0, fold, c, segment
        cdef double cases = 0
        cdef Balance balance
        for fold in range(n_folds):
            balance = self._balance(self.counts + fold, self.test_weights + fold, n_folds)
            self.held_out[fold] = balance
            cases += balance.cases
            n_tested += balance.n_subjects > 0
            for c in range(self.n_classes):
                self.counts[c * n_folds + fold] = self.sizes[c] - self.counts[c * n_folds + fold]
            self.training[fold] = self._balance(
                self.counts + fold, self.rule_weights + fold, n_folds
            )
        self.error_of_no_cell = 2 * cases / n_tested if n_tested else INFINITY
        for segment in range(self.n_classes * n_folds):
            self.test_weights[segment] /= max(n_tested, 1)

    cdef Balance _balance(self, const int32_t* sizes, double* weights, int stride) noexcept nogil:
        """Class weights from class sizes. Strata with one class weigh nothing."""
        cdef Balance balance = Balance(0, 0, 0)
        cdef double information = 0, controls, cases, share
        cdef int32_t n_cases = 0
        cdef int c
        for c in range(0, self.n_classes, 2):
            controls, cases = sizes[c * stride], sizes[(c + 1) * stride]
            if controls * cases > 0:
                information += controls * cases / (controls + cases)
                n_cases += <int32_t>cases
                balance.n_subjects += <int32_t>(controls + cases)
        if balance.n_subjects > 0:
            balance.cases = balance.controls = 1
            if self.penalized:
                balance.cases = self.case_penalty * n_cases / balance.n_subjects
                balance.controls = (
                    self.control_penalty * (balance.n_subjects - n_cases) / balance.n_subjects
                )
        for c in range(0, self.n_classes, 2):
            controls, cases = sizes[c * stride], sizes[(c + 1) * stride]
            share = 1 / ((controls + cases) * information) if controls * cases > 0 else 0
            weights[c * stride] = -balance.controls * cases * share
            weights[(c + 1) * stride] = balance.cases * controls * share
        return balance


cdef inline Verdict _judge_cell(ErrorScorer scorer, Py_ssize_t n_classes) noexcept nogil:
    """Also leaves the cell's totals by class, and its margin in each training part."""
    cdef Py_ssize_t n_folds = scorer.n_folds, c, fold, segment
    cdef const int32_t* counts = scorer.counts
    cdef const double* rule_weights = scorer.rule_weights
    cdef const double* test_weights = scorer.test_weights
    cdef int32_t* totals = scorer.totals
    cdef Verdict cell = Verdict(0, 0, 0, 0)
    cdef double margin, tested, count
    cdef int32_t total
    for c in range(n_classes):
        total = 0
        for fold in range(n_folds):
            total += counts[c * n_folds + fold]
        totals[c] = total
        cell.contrast += scorer.weights[c] * total
        cell.tie += TIE * fabs(scorer.weights[c]) * total
    for fold in range(n_folds):
        margin = tested = -0.0
        for c in range(n_classes):
            segment = c * n_folds + fold
            count = counts[segment]
            margin += rule_weights[segment] * (totals[c] - count)
            tested += test_weights[segment] * count
        scorer.margins[fold] = margin
        cell.validated += tested * ZERO_ONE[margin > cell.tie]
    cell.fitted = cell.contrast * ZERO_ONE[cell.contrast > cell.tie]
    return cell


cdef inline double _training_score(double fitted, Balance part, int32_t n) noexcept nogil:
    return 2 * (fitted - max(part.cases - part.controls, 0.0)) * sqrt(<double>part.n_subjects / n)


cdef inline double _snap(double value) noexcept nogil:
    """Zero, where only rounding keeps a value that cannot be negative from it."""
    return value if value > 1e-14 else 0
