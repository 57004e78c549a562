"""Stands on the path of an aliased program, and replaces itself with our stand-in."""

from tanglewood._alias import answer

answer(__name__)
