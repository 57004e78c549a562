"""Seeded synthetic stand-ins for the standard graph and tabular benchmarks.

Nothing here is real data. Each generator imitates the size and the properties that decide
speed (degree skew and locality for graphs; bin occupancy and learnable structure for
tables), so timings carry over roughly and accuracy figures do not carry over at all.

`scale` multiplies the number of nodes, edges, molecules or rows; widths stay the same.
Only numpy is needed. Results depend on (name, scale, seed) and on numpy's random streams,
not on the number of threads.
"""
