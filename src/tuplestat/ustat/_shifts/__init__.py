"""Whether a series is stationary at all: tests for a trend and for a change.

A *record* is a series with its times and its gaps, whose columns may each lack other rows. A
*season* is a place in a cycle, such as January; seasonal tests compare rows only within seasons.
The *score* is Mann and Kendall's S: rising pairs less falling ones. An *excursion* is the greatest
distance of a cumulative sum from 0. Neither test uses blocks, since a trend or a step would pass
for memory and lengthen them. They judge their statistic against *noise*: stationary models that
are weighted by what is left of the slow cosines once the line or the step is fitted.

_record: reads a record, its elapsed times and its seasons.
_noise: the slow models that these tests add to those of _data/_cosines.py.
_mann_kendall: the score and its p-value, for many columns at once, and the slopes not rejected.
_sen: the median of all pairs' slopes, without forming them.
_pairs: the compiled loops over pairs.
_trend, _trend_result: `trend_test` and `TrendResult`.
_path: the scores whose cumulative sum shows a change.
_change, _change_result: `change_test` and `ChangeResult`.
"""
