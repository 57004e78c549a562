"""Pickles of release 0.1.0 name this module."""

from tanglewood.boost._estimators.support import LabelsFirst as LabelsFirst
