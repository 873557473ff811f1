"""Logistic fits of sets' cells beside covariates, with the strata absorbed.

Newton's method works on the linear predictor of each *row*: a subject or, without covariates, all
the subjects of one stratum and cell. The information is summed by cell, whatever the design, so
the null's serves each design's first steps. A conditioned stratum differs only in its risks and
weights. Matrices hold their upper triangles, with the covariates first.
"""

from libc.math cimport INFINITY, NAN, exp, fabs, log, log1p, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

import numpy as np

cdef double CONVERGED = 1e-9  # the deviance that is still to be gained
cdef double DEPENDENT = 1e-9  # the share of a column that those before it leave unexplained
cdef double ROUNDING = 1e-13
cdef double CERTAIN = 30  # log odds
cdef int MAX_STEPS = 200


cdef inline void add_scaled(double *to, const double *x, double by, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        to[i] += by * x[i]


cdef inline double dot(const double *x, const double *y, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef double even = 0, odd = 0
    for i in range(n // 2):
        even += x[2 * i] * y[2 * i]
        odd += x[2 * i + 1] * y[2 * i + 1]
    return even + odd + (x[n - 1] * y[n - 1] if n % 2 else 0)


cdef Py_ssize_t factorise(double *a, Py_ssize_t n, const double *floors) noexcept nogil:
    """Cholesky's U in place, and the rank. A pivot under its floor leaves a row of zeros."""
    cdef Py_ssize_t i, j, rank = 0
    cdef double scale
    cdef double *row
    for i in range(n):
        row = a + i * n
        if not row[i] > floors[i]:
            memset(row + i, 0, (n - i) * sizeof(double))
            continue
        rank += 1
        scale = 1 / sqrt(row[i])
        for j in range(i, n):
            row[j] *= scale
        for j in range(i + 1, n):
            if row[j] != 0:
                add_scaled(a + j * n + j, row + j, -row[j], n - j)
    return rank


cdef double solve_lower(const double *u, Py_ssize_t n, double *x) noexcept nogil:
    """Divides x by U' in place, and gives its sum of squares."""
    cdef Py_ssize_t i
    for i in range(n):
        if x[i] != 0:
            x[i] = x[i] / u[i * n + i] if u[i * n + i] > 0 else 0
            add_scaled(x + i + 1, u + i * n + i + 1, -x[i], n - i - 1)
    return dot(x, x, n)


cdef void solve_upper(const double *u, Py_ssize_t n, double *x) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n - 1, -1, -1):
        if u[i * n + i] > 0:
            x[i] = (x[i] - dot(u + i * n + i + 1, x + i + 1, n - i - 1)) / u[i * n + i]


def orthonormalise(grams, const double[:, ::1] floors):
    """Gram-Schmidt on columns known by their inner products: row j combines the first j + 1 into
    a unit vector, or is zero if column j adds no more than its floor to the sum of squares."""
    cdef double[:, :, ::1] u = np.array(grams, float, order="C")
    cdef Py_ssize_t b, j, n = u.shape[1]
    combinations = np.zeros((u.shape[0], n, n))
    cdef double[:, :, ::1] out = combinations
    if n:
        with nogil:
            for b in range(u.shape[0]):
                factorise(&u[b, 0, 0], n, &floors[b, 0])
                for j in range(n):
                    if u[b, j, j] > 0:
                        out[b, j, j] = 1
                        solve_upper(&u[b, 0, 0], n, &out[b, j, 0])
    return combinations


# Williams's series falls short in cells of a few subjects. Two SNPs have too few cells to show it.
cdef int FEW_CELLS = 9


cdef double mean_deviance(double size, double variance) noexcept nogil:
    """The expected deviance of a binomial count with this variance, which is small."""
    cdef double risk = (1 - sqrt(max(1 - 4 * variance / size, 0.0))) / 2
    cdef double chance = exp(size * log1p(-risk)), count = 0, half = 0
    while count <= min(size, 60.0):
        if count > 0:
            half += chance * count * log(count / (size * risk))
        if count < size:
            half += chance * (size - count) * log((size - count) / (size * (1 - risk)))
        chance *= (size - count) / (count + 1) * risk / (1 - risk)
        count += 1
    return 2 * half


cdef class _Fitter:
    cdef list arrays
    cdef Py_ssize_t k, n_cells, n_rows, n_strata
    cdef bint is_table
    # The design: for each cell and term, a column or -1.
    cdef const int32_t *columns
    cdef Py_ssize_t n_terms, width
    # By stratum.
    cdef int64_t *start
    cdef int64_t *conditioned_cases  # or 0, for an intercept
    cdef double *stratum_weight
    cdef double *stratum_residual
    # By row, and the row of each subject.
    cdef int64_t *cell
    cdef int64_t *row_of
    cdef double *z
    cdef double *cases
    cdef double *total
    cdef double *eta
    cdef double *null_eta
    cdef double *step
    cdef double *risk
    cdef double *weight
    cdef double *step_weight  # the weights that the information was made from
    cdef double *null_weight
    # By cell, after the covariates where they have a part.
    cdef double *cell_cases
    cdef double *cell_total
    cdef double *by_cell
    cdef int64_t *slot
    cdef int64_t *touched
    cdef double *information
    cdef double *null_information
    cdef double *unabsorbed  # the diagonal before the strata took their part
    cdef double *null_unabsorbed
    # By parameter.
    cdef double *factor
    cdef double *floors
    cdef double *change
    cdef double *column_total
    cdef uint8_t *is_dependent
    cdef double *chances

    cdef void *room(self, Py_ssize_t n) except NULL:
        cdef double[::1] array = np.zeros(n + 1)
        self.arrays.append(array)
        return &array[0]

    def __init__(self, sample, Py_ssize_t n_cells, Py_ssize_t width, bint needs_steps):
        cdef Py_ssize_t n = len(sample.y), n_strata = len(sample.conditioned)
        self.arrays, self.k, self.n_cells = [], sample.covariates.shape[1], n_cells
        self.is_table = sample.is_table
        cdef Py_ssize_t m = self.k + n_cells, p = self.k + width
        self.start = <int64_t *>self.room(n_strata + 1)
        self.conditioned_cases = <int64_t *>self.room(n_strata)
        self.stratum_weight = <double *>self.room(n_strata)
        self.stratum_residual = <double *>self.room(n_strata)
        self.cell, self.row_of = <int64_t *>self.room(n), <int64_t *>self.room(n)
        self.z = <double *>self.room(n * self.k)
        self.cases, self.total = <double *>self.room(n), <double *>self.room(n)
        self.eta, self.null_eta = <double *>self.room(n), <double *>self.room(n)
        self.step, self.risk = <double *>self.room(n), <double *>self.room(n)
        self.weight, self.null_weight = <double *>self.room(n), <double *>self.room(n)
        self.step_weight = <double *>self.room(n)
        self.cell_cases, self.cell_total = <double *>self.room(m), <double *>self.room(m)
        self.by_cell = <double *>self.room(m)
        self.slot, self.touched = <int64_t *>self.room(m), <int64_t *>self.room(m)
        self.information = <double *>self.room(m * m * needs_steps)
        self.null_information = <double *>self.room(m * m * needs_steps)
        self.unabsorbed, self.null_unabsorbed = <double *>self.room(m), <double *>self.room(m)
        self.factor = <double *>self.room(p * p * needs_steps)
        self.floors, self.change = <double *>self.room(p), <double *>self.room(p)
        self.column_total, self.is_dependent = <double *>self.room(p), <uint8_t *>self.room(p)
        self.chances = <double *>self.room(sample.largest_recursion)

    cdef void gather(
        self,
        const int32_t *cells,
        const double[::1] y,
        const double[:, ::1] covariates,
        const double[::1] eta,
        const int64_t[::1] starts,
        const uint8_t[::1] conditioned,
    ) noexcept nogil:
        """Makes rows of the complete subjects, in the strata that still have both classes."""
        cdef Py_ssize_t s, i, c, row, first, n = 0, k = self.k
        cdef double cases, total
        cdef bint merges
        self.n_strata = 0
        for c in range(self.n_cells):
            self.slot[c], self.cell_cases[c], self.cell_total[c] = -1, 0, 0
        for s in range(conditioned.shape[0]):
            first, merges = n, k == 0 and not conditioned[s]
            for i in range(starts[s], starts[s + 1]):
                c = cells[i]
                if c < 0:
                    self.row_of[i] = -1
                    continue
                row = self.slot[c]
                if row < first or not merges:
                    row = self.slot[c] = n
                    n += 1
                    self.cell[row], self.eta[row] = c, eta[i]
                    self.cases[row] = self.total[row] = 0
                    if k:
                        memcpy(self.z + row * k, &covariates[i, 0], k * sizeof(double))
                self.row_of[i] = row
                self.cases[row] += y[i]
                self.total[row] += 1
            cases = total = 0
            for row in range(first, n):
                cases += self.cases[row]
                total += self.total[row]
            if cases == 0 or cases == total:
                for row in range(first, n):
                    self.slot[self.cell[row]] = -1
                for i in range(starts[s], starts[s + 1]):
                    self.row_of[i] = -1
                n = first
                continue
            self.conditioned_cases[self.n_strata] = <int64_t>cases if conditioned[s] else 0
            self.n_strata += 1
            self.start[self.n_strata] = n
        self.n_rows = n
        for row in range(n):
            self.cell_cases[self.cell[row]] += self.cases[row]
            self.cell_total[self.cell[row]] += self.total[row]

    cdef double with_intercept(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        """Sets a stratum's risks and weights, and gives its log likelihood."""
        cdef Py_ssize_t i
        cdef double eta, odds, likely, product = 1, result = 0
        for i in range(first, end):
            self.risk[i] = exp(-fabs(self.eta[i]))
        for i in range(first, end):
            eta, odds = self.eta[i], self.risk[i]
            likely = 1 / (1 + odds)
            self.risk[i] = likely * (odds + (eta > 0) * (1 - odds))
            self.weight[i] = self.total[i] * odds * likely * likely
            result += (self.cases[i] - self.total[i] * (eta > 0)) * eta
            if self.total[i] != 1:
                result -= self.total[i] * log1p(odds)
            else:  # one logarithm serves hundreds of subjects
                product *= likely
                if product < 1e-200:
                    result, product = result + log(product), 1
        return result + log(product)

    cdef double given_one_case(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t i
        cdef double top = -INFINITY, total = 0, result = 0
        for i in range(first, end):
            top = max(top, self.eta[i])
        for i in range(first, end):
            self.risk[i] = exp(self.eta[i] - top)
            total += self.risk[i]
            result += self.cases[i] * (self.eta[i] - top)
        for i in range(first, end):
            self.weight[i] = self.risk[i] = self.risk[i] / total
        return result - log(total)

    cdef double centre(self, Py_ssize_t first, Py_ssize_t end, Py_ssize_t m) noexcept nogil:
        """As `with_intercept`, at an intercept that expects m cases, give or take one. Any would
        do for a conditioned stratum, but at this one the chance of m cases cannot underflow."""
        cdef Py_ssize_t i
        cdef double result = 0, surplus, shift, moved = 0, low = -INFINITY, high = INFINITY
        cdef int _step
        for _step in range(MAX_STEPS):
            result, surplus = self.with_intercept(first, end), -m
            for i in range(first, end):
                surplus += self.risk[i]
            if fabs(surplus) < 1:
                break
            if surplus > 0:  # widens until the intercept is bracketed, and then bisects
                high, shift = moved, -min(1 + fabs(moved), (moved - low) / 2)
            else:
                low, shift = moved, min(1 + fabs(moved), (high - moved) / 2)
            moved += shift
            for i in range(first, end):
                self.eta[i] += shift
        return result

    cdef double given_cases(self, Py_ssize_t first, Py_ssize_t end, Py_ssize_t m) noexcept nogil:
        """The risks are exact. Hajek's approximate weights steer the steps, but not their end."""
        cdef Py_ssize_t i, j, n = end - first
        cdef double p, chance, result = self.centre(first, end, m)
        cdef double *before = self.chances  # row i: the chance of j cases among the first i
        cdef double *after = self.chances + (n + 1) * (m + 1)
        for j in range(m + 1):
            before[j] = after[j] = j == 0
        for i in range(first, end):
            p = self.risk[i]
            before[m + 1] = before[0] * (1 - p)
            for j in range(1, m + 1):
                before[m + 1 + j] = before[j] * (1 - p) + before[j - 1] * p
            before += m + 1
        chance = before[m]
        if not chance > 0:
            return -INFINITY
        for i in range(end - 1, first - 1, -1):
            before -= m + 1
            p, self.risk[i] = self.risk[i], 0
            for j in range(m):
                self.risk[i] += before[j] * after[m - 1 - j]
            self.risk[i] = min(self.risk[i] * p / chance, 1)
            self.weight[i] = self.risk[i] * (1 - self.risk[i]) * n / (n - 1)
            for j in range(m - 1, 0, -1):
                after[j] = after[j] * (1 - p) + after[j - 1] * p
            after[0] *= 1 - p
        return result - log(chance)

    cdef double evaluate(self) noexcept nogil:
        """The deviance at ``eta``."""
        cdef Py_ssize_t s, m
        cdef double result = 0
        for s in range(self.n_strata):
            m = self.conditioned_cases[s]
            if m == 0:
                result += self.with_intercept(self.start[s], self.start[s + 1])
            elif m == 1:
                result += self.given_one_case(self.start[s], self.start[s + 1])
            else:
                result += self.given_cases(self.start[s], self.start[s + 1], m)
        return -2 * result

    cdef void add_covariate_products(self) noexcept nogil:
        """Four rows at a time, which saves three quarters of the stores."""
        cdef Py_ssize_t i, a, b, k = self.k, m = self.k + self.n_cells
        cdef double w0, w1, w2, w3
        cdef const double *z
        cdef const double *w
        cdef double *to
        for i in range(self.n_rows // 4):
            z, w = self.z + 4 * i * k, self.weight + 4 * i
            for a in range(k):
                w0, w1 = w[0] * z[a], w[1] * z[k + a]
                w2, w3 = w[2] * z[2 * k + a], w[3] * z[3 * k + a]
                to = self.information + a * m
                for b in range(a, k):
                    to[b] += w0 * z[b] + w1 * z[k + b] + w2 * z[2 * k + b] + w3 * z[3 * k + b]
        for i in range(self.n_rows // 4 * 4, self.n_rows):
            z = self.z + i * k
            for a in range(k):
                add_scaled(self.information + a * m + a, z + a, self.weight[i] * z[a], k - a)

    cdef void inform(self) noexcept nogil:
        """The information of covariates and cells. The cells' rows are filled whole."""
        cdef Py_ssize_t s, i, a, b, c, n_touched, k = self.k, m = self.k + self.n_cells
        cdef double w, share
        cdef double *h = self.information
        cdef double *sums = self.by_cell
        memcpy(self.step_weight, self.weight, self.n_rows * sizeof(double))
        memset(h, 0, m * m * sizeof(double))
        self.add_covariate_products()
        for i in range(self.n_rows):
            c = k + self.cell[i]
            h[c * m + c] += self.weight[i]
            add_scaled(h + c * m, self.z + i * k, self.weight[i], k)
        for a in range(m):
            self.unabsorbed[a], sums[a] = h[a * m + a], 0
        for s in range(self.n_strata):
            w, n_touched = 0, 0
            for i in range(self.start[s], self.start[s + 1]):
                if self.weight[i] > 0:
                    c = k + self.cell[i]
                    if sums[c] == 0:
                        self.touched[n_touched] = c
                        n_touched += 1
                    sums[c] += self.weight[i]
                    w += self.weight[i]
                    add_scaled(sums, self.z + i * k, self.weight[i], k)
            w = max(w, 1e-200)
            for a in range(k):
                add_scaled(h + a * m + a, sums + a, -sums[a] / w, k - a)
            for a in range(n_touched):
                c = self.touched[a]
                share = sums[c] / w
                add_scaled(h + c * m, sums, -share, k)
                for b in range(n_touched):
                    h[c * m + self.touched[b]] -= share * sums[self.touched[b]]
            memset(sums, 0, k * sizeof(double))
            for a in range(n_touched):
                sums[self.touched[a]] = 0

    cdef void sum_by_column(self, const double *values, double *sums) noexcept nogil:
        cdef Py_ssize_t c, t, j
        memset(sums, 0, self.width * sizeof(double))
        for c in range(self.n_cells):
            for t in range(self.n_terms):
                j = self.columns[c * self.n_terms + t]
                if j >= 0:
                    sums[j] += values[c]

    cdef Py_ssize_t factorise_design(
        self, const double *h, const double *unabsorbed, bint finds_rank
    ) noexcept nogil:
        """The rank is found at the start, before any weight can have vanished."""
        cdef Py_ssize_t a, c, t, j, rank, k = self.k, m = k + self.n_cells, p = k + self.width
        memset(self.factor, 0, p * p * sizeof(double))
        for a in range(k):
            memcpy(self.factor + a * p, h + a * m, k * sizeof(double))
        for c in range(self.n_cells):
            if self.cell_total[c] == 0:
                continue
            self.sum_by_column(h + (k + c) * m + k, self.floors)
            for t in range(self.n_terms):
                j = self.columns[c * self.n_terms + t]
                if j >= 0:
                    add_scaled(self.factor + (k + j) * p + k, self.floors, 1, self.width)
                    for a in range(k):
                        self.factor[a * p + k + j] += h[(k + c) * m + a]
        memcpy(self.floors, unabsorbed, k * sizeof(double))
        self.sum_by_column(unabsorbed + k, self.floors + k)
        for a in range(p):
            if not finds_rank and self.is_dependent[a]:
                self.floors[a] = INFINITY
            else:
                self.floors[a] = self.floors[a] * (DEPENDENT if finds_rank else ROUNDING) + ROUNDING
        rank = factorise(self.factor, p, self.floors)
        if finds_rank:
            for a in range(p):
                self.is_dependent[a] = self.factor[a * p + a] == 0
        return rank

    cdef double find_change(self) noexcept nogil:
        """Half of the solve for a step, which gives the fall in deviance that it promises."""
        cdef Py_ssize_t s, i, k = self.k
        cdef double residual, weight, promised = 0
        memset(self.by_cell, 0, self.n_cells * sizeof(double))
        memset(self.change, 0, k * sizeof(double))
        for s in range(self.n_strata):
            residual, weight = 0, 1e-200
            for i in range(self.start[s], self.start[s + 1]):
                self.step[i] = self.cases[i] - self.total[i] * self.risk[i]
                residual += self.step[i]
                weight += self.step_weight[i]
            if self.conditioned_cases[s] or weight < ROUNDING:
                residual = 0
            self.stratum_weight[s], self.stratum_residual[s] = weight, residual
            promised += residual * residual / weight
            residual /= weight
            for i in range(self.start[s], self.start[s + 1]):
                self.step[i] -= residual * self.step_weight[i]
                self.by_cell[self.cell[i]] += self.step[i]
        self.add_covariate_scores()
        self.sum_by_column(self.by_cell, self.change + k)
        return promised + solve_lower(self.factor, k + self.width, self.change)

    cdef void add_covariate_scores(self) noexcept nogil:
        cdef Py_ssize_t i, a, k = self.k
        cdef double r0, r1, r2, r3
        cdef const double *z
        cdef double *to = self.change
        for i in range(self.n_rows // 4):
            z = self.z + 4 * i * k
            r0, r1 = self.step[4 * i], self.step[4 * i + 1]
            r2, r3 = self.step[4 * i + 2], self.step[4 * i + 3]
            for a in range(k):
                to[a] += r0 * z[a] + r1 * z[k + a] + r2 * z[2 * k + a] + r3 * z[3 * k + a]
        for i in range(self.n_rows // 4 * 4, self.n_rows):
            add_scaled(to, self.z + i * k, self.step[i], k)

    cdef double find_step(self) noexcept nogil:
        """The other half. Gives the most that a row moves, apart from those already certain."""
        cdef Py_ssize_t s, i, c, t, j, k = self.k
        cdef double shift, longest = 0
        solve_upper(self.factor, k + self.width, self.change)
        for c in range(self.n_cells):
            self.by_cell[c] = 0
            for t in range(self.n_terms):
                j = self.columns[c * self.n_terms + t]
                if j >= 0:
                    self.by_cell[c] += self.change[k + j]
        for s in range(self.n_strata):
            shift = self.stratum_residual[s]
            for i in range(self.start[s], self.start[s + 1]):
                self.step[i] = self.by_cell[self.cell[i]] + dot(self.z + i * k, self.change, k)
                shift -= self.step_weight[i] * self.step[i]
            shift /= self.stratum_weight[s]
            for i in range(self.start[s], self.start[s + 1]):
                self.step[i] += shift
                if self.weight[i] > CONVERGED:
                    longest = max(longest, fabs(self.step[i]))
        return longest

    cdef bint settle_pure_columns(self) noexcept nogil:
        """A column of cases alone, or controls alone, has an infinite effect. Newton's method
        would take twenty steps to get there."""
        cdef Py_ssize_t i, c, t, j
        cdef bint found = False
        self.sum_by_column(self.cell_cases, self.change)
        self.sum_by_column(self.cell_total, self.column_total)
        for c in range(self.n_cells):
            self.by_cell[c] = 0
            for t in range(self.n_terms if self.cell_total[c] else 0):
                j = self.columns[c * self.n_terms + t]
                if j >= 0 and (self.change[j] == 0 or self.change[j] == self.column_total[j]):
                    self.by_cell[c] += CERTAIN if self.change[j] else -CERTAIN
                    found = True
        if found:
            for i in range(self.n_rows):
                self.eta[i] += self.by_cell[self.cell[i]]
        return found

    cdef double descend(self, double deviance) noexcept nogil:
        """The least deviance, from a factorised start. The information is made again only when
        the steps stop gaining fast."""
        cdef double promised, length, trial, last = INFINITY, reach = 4
        cdef bint is_fresh = True
        cdef int _step, _halving
        for _step in range(MAX_STEPS):
            promised = self.find_change()
            if not is_fresh and promised > 0.003 * last:
                self.inform()
                self.factorise_design(self.information, self.unabsorbed, False)
                promised = self.find_change()
            if promised < CONVERGED:
                return deviance - promised
            length = reach / max(self.find_step(), reach)
            if length < 1:
                reach *= 2
            add_scaled(self.eta, self.step, length, self.n_rows)
            for _halving in range(60):
                trial = self.evaluate()
                if trial <= deviance * (1 + ROUNDING):
                    break
                length /= 2
                add_scaled(self.eta, self.step, -length, self.n_rows)
            if trial >= deviance and promised < 1e-4:  # lost in the rounding of a long sum
                return deviance
            deviance, last, is_fresh = trial, promised, False
        return deviance if last < 1e-4 else NAN

    cdef double pool(self, int64_t *rank) noexcept nogil:
        """A table's fit to one term needs no steps."""
        cdef Py_ssize_t i, j
        cdef double cases, total, result = 0
        self.sum_by_column(self.cell_cases, self.change)
        self.sum_by_column(self.cell_total, self.column_total)
        rank[0] = -self.n_strata
        for j in range(self.width):
            cases, total = self.change[j], self.column_total[j]
            rank[0] += total > 0
            if 0 < cases < total:
                result += cases * log(cases / total) + (total - cases) * log1p(-cases / total)
        for i in range(self.n_rows):
            j = self.columns[self.cell[i]]
            self.risk[i] = self.change[j] / self.column_total[j]
            self.weight[i] = self.total[i] * self.risk[i] * (1 - self.risk[i])
        return -2 * result

    cdef double williams(self) noexcept nogil:
        """Williams's factor is 1 + this / df."""
        cdef Py_ssize_t i, c, t, u, a, b, p = self.width, n_terms = self.n_terms
        cdef double risk, leverage, excess, result = 0
        cdef double *weights = self.by_cell
        cdef const int32_t *own
        memset(weights, 0, self.n_cells * sizeof(double))
        for i in range(self.n_rows):
            weights[self.cell[i]] += self.total[i] * self.risk[i]
        for c in range(self.n_cells):
            if self.cell_total[c]:
                risk = weights[c] / self.cell_total[c]
                weights[c] = self.cell_total[c] * max(risk * (1 - risk), 1e-8)
        self.sum_by_column(weights, self.column_total)
        if n_terms > 1:
            memset(self.factor, 0, p * p * sizeof(double))
            for c in range(self.n_cells):
                for t in range(n_terms):
                    for u in range(t, n_terms):
                        a, b = self.columns[c * n_terms + t], self.columns[c * n_terms + u]
                        if a >= 0 and b >= 0:
                            self.factor[a * p + b] += weights[c]
            for a in range(p):
                self.floors[a] = ROUNDING * self.column_total[a]
            factorise(self.factor, p, self.floors)
        for c in range(self.n_cells):
            if self.cell_total[c] == 0:
                continue
            own = self.columns + c * n_terms
            if n_terms == 1:
                leverage = weights[c] / self.column_total[own[0]]
            else:
                memset(self.change, 0, p * sizeof(double))
                for t in range(n_terms):
                    if own[t] >= 0:
                        self.change[own[t]] = 1
                leverage = min(weights[c] * solve_lower(self.factor, p, self.change), 1)
            excess = min((1 / weights[c] - 1 / self.cell_total[c]) / 6, 0.2)
            if self.n_cells > FEW_CELLS and weights[c] < 8:
                excess = max(excess, mean_deviance(self.cell_total[c], weights[c]) - 1)
            result += (1 - leverage) * excess
        return result

    cdef double fit_null(self) noexcept nogil:
        """Keeps its fit and its information, from which the other designs start."""
        cdef Py_ssize_t m = self.k + self.n_cells
        cdef double deviance, start = self.evaluate()
        self.inform()
        self.factorise_design(self.information, self.unabsorbed, True)
        deviance = self.descend(start)
        memcpy(self.null_eta, self.eta, self.n_rows * sizeof(double))
        memcpy(self.null_weight, self.step_weight, self.n_rows * sizeof(double))
        memcpy(self.null_information, self.information, m * m * sizeof(double))
        memcpy(self.null_unabsorbed, self.unabsorbed, m * sizeof(double))
        return deviance

    cdef double fit_design(self, int64_t *rank) noexcept nogil:
        cdef double deviance
        rank[0] = self.factorise_design(self.null_information, self.null_unabsorbed, True)
        memcpy(self.eta, self.null_eta, self.n_rows * sizeof(double))
        memcpy(self.step_weight, self.null_weight, self.n_rows * sizeof(double))
        cdef bint moved = self.settle_pure_columns()
        deviance = self.evaluate()
        if moved:
            self.inform()
            self.factorise_design(self.information, self.unabsorbed, False)
        return self.descend(deviance)


def fit_logistic(sample, const int32_t[:, ::1] cells, designs, bint by_subject):
    """Fits each design to each row of ``cells``. The first design must be the null's.

    By set and design, gives the deviance, the rank beyond the strata, and Williams's sum. By set,
    gives the numbers of subjects, of strata, and of conditioned strata. With ``by_subject``, the
    last array has the risks, weights and linear predictors, by design, set and subject.
    """
    cdef const double[::1] y = sample.y, eta = sample.start
    cdef const double[:, ::1] covariates = sample.covariates
    cdef const int64_t[::1] starts = sample.starts
    cdef const uint8_t[::1] conditioned = sample.conditioned.view(np.uint8)
    cdef const int32_t[::1] columns = np.concatenate([design.ravel() for design in designs])
    cdef const int64_t[:, ::1] shapes = np.array(
        [(design.shape[1], design.max() + 1) for design in designs], np.int64
    )
    cdef Py_ssize_t b, d, i, row, at, n_sets = cells.shape[0], n_designs = len(designs)
    cdef bint needs_steps = not sample.is_table or np.max(shapes[:, 0]) > 1
    cdef _Fitter fitter = _Fitter(sample, len(designs[0]), np.max(shapes[:, 1]), needs_steps)
    cdef double[:, ::1] deviance = np.zeros((n_sets, n_designs)), excess = np.zeros_like(deviance)
    cdef int64_t[:, ::1] rank = np.zeros((n_sets, n_designs), np.int64)
    cdef int64_t[:, ::1] counts = np.zeros((n_sets, 3), np.int64)
    fits = np.zeros((3, n_designs, n_sets, y.shape[0] * by_subject))
    cdef double[:, :, :, ::1] out = fits
    with nogil:
        for b in range(n_sets):
            fitter.gather(&cells[b, 0], y, covariates, eta, starts, conditioned)
            if fitter.n_rows == 0:
                continue
            for i in range(fitter.n_cells):
                counts[b, 0] += <int64_t>fitter.cell_total[i]
            counts[b, 1] = fitter.n_strata
            for i in range(fitter.n_strata):
                counts[b, 2] += fitter.conditioned_cases[i] > 0
            at = 0
            for d in range(n_designs):
                fitter.columns = &columns[at]
                fitter.n_terms, fitter.width = shapes[d, 0], shapes[d, 1]
                at += fitter.n_cells * fitter.n_terms
                if d == 0 and needs_steps:
                    deviance[b, d] = fitter.fit_null()
                    rank[b, d] = fitter.factorise_design(
                        fitter.null_information, fitter.null_unabsorbed, True
                    )
                elif fitter.is_table and fitter.n_terms == 1:
                    deviance[b, d] = fitter.pool(&rank[b, d])
                else:
                    deviance[b, d] = fitter.fit_design(&rank[b, d])
                excess[b, d] = fitter.williams()
                for i in range(out.shape[3]):
                    row = fitter.row_of[i]
                    if row >= 0:
                        out[0, d, b, i] = fitter.risk[row]
                        out[1, d, b, i] = fitter.weight[row] / fitter.total[row]
                        out[2, d, b, i] = fitter.eta[row]
    return np.asarray(deviance), np.asarray(rank), np.asarray(excess), np.asarray(counts), fits
