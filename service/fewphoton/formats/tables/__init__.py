"""Text exports and spreadsheets.

A table is cut into cells (`grid`) and read in `rows` or in `columns`, by its `extent`, its `headings` and what
`vendors` write around it. `long` tells the spectra of a long table apart, `positions` places those of a map, and
`properties` reads the named numbers beside them.
"""
