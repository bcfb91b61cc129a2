"""Learns a routine from the traces of verified runs. It is pure: no file, database or sandbox.

_steps, _dead_ends   one trace becomes the steps that mattered
_origins             each text gets the templates that could have given it
_lines, _alignment   the runs' steps are cut into lines, and set side by side
_merging             what holds in all of them becomes a step, named by `_elements` and `_addresses`
_constants           a fixed text is kept only if it is meant for every row
_reproduction        a run is left out only if the routine would have done as it did
_requests            the fields that come from the row are required
_assumptions         what the rows leave open sends other rows to the model
"""

from deskfleet.routines.learning._learn import Learnt, NotLearnt, learn

__all__ = ["Learnt", "NotLearnt", "learn"]
