"""Visits every set, and keeps the best.

The *spec* is a search's options, and a *run* is a spec bound to a study. The factors stand in a
*line*, and a set is a *prefix* of them followed by a *suffix* of one or two later ones. A *tile* is
256 suffixes, one in each *lane* of the vector code. A *task* joins a block of prefixes with a range
of tiles. A *stage* is one pass over all sets of one order under one criterion, and its *plan* cuts
it into tasks; the *cuts* are the three numbers that fix how. A *step* is one task of one stage
under one permutation, or none. The *job* is all steps in their order, and a *batch* is a run of
them that is worth handing to a thread or a process.

An *entry* of a top list is a set's key and its factors. A list's *floor* is the least key that can
still enter it. The *screen* gives each lane an upper *bound* on its score, and only the sets whose
bound reaches the floor are scored exactly. Linked prefixes make a *chain*, in which each is counted
from the one before. The *standings* are the top lists and floors after some number of steps. A
*checkpoint* stores them, and a *shard* is a run over every n-th prefix.

    _spec        the options, validated once
    _run         binds them to a study, and drives the job
    _line        the order of the factors, and which of their sets are taken
    _plan, _job  number the sets, and put the work in order
    _scan        runs one task
    _tiles       the tiles and prefixes of every screen, which csrc/lists.h explains
    _bounds      the screen of the errors; `_table_bounds` has those of the other criteria
    _standings   merges the tasks' lists
    _conclude    from the final standings to a result; `_signals` does so for a discovery
    _checkpoint, _shards, _dry_run
"""
