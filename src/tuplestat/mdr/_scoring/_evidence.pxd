cdef double surprise(double statistic, int df) noexcept nogil
