"""Pickles of release 0.1.0 name this module."""

from tanglewood.boost._data.arrays import Sequence as Sequence
