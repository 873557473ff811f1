cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from tuplestat.mdr._scoring._set_scorer cimport SetScorer

# What the class weights of one part of the sample add up to.
cdef struct Balance:
    double cases
    double controls
    int32_t n_subjects

cdef struct Verdict:
    double contrast
    double tie  # a margin no larger than this is a tie
    double fitted  # the contrast, if the whole sample calls the cell high risk
    double validated  # its part in the folds whose training parts do so


@cython.final
cdef class ErrorScorer(SetScorer):
    cdef const int32_t[::1] bounds
    cdef bint validated, over_subsets, by_training_part
    cdef int n_classes, n_folds
    cdef bint pooled, penalized, weighed_for_everyone
    cdef double epsilon, case_penalty, control_penalty

    # One value a segment: (stratum, class, fold).
    cdef int32_t* counts
    cdef double* rule_weights
    cdef double* test_weights
    # One value a (stratum, class).
    cdef int32_t* sizes
    cdef int32_t* totals
    cdef double* weights
    # One value a fold.
    cdef Balance* training
    cdef Balance* held_out
    cdef double* margins
    # One value a cell.
    cdef double* contrasts

    cdef Balance whole
    cdef double error_of_no_cell
    cdef double error, fit_error, chance, gain, balanced_accuracy

    cdef bint _tabulate(
        self, const int32_t* members, int order, int32_t* table, uint8_t* high
    ) noexcept nogil
    cdef Verdict _judge(self, const uint64_t* mask) noexcept nogil
    cdef double _accuracy_of_cell(self, double tie) noexcept nogil
    cdef void _weigh(self, const uint64_t* incomplete) noexcept nogil
    cdef void _weigh_folds(self) noexcept nogil
    cdef Balance _balance(self, const int32_t* sizes, double* weights, int stride) noexcept nogil
