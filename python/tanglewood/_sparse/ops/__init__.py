"""Differentiable operators over a `Relation`.

An operand's target says what it has a row for: sources ("u"), destinations ("v") or edges ("e").
"""
