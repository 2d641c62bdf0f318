"""A user's own table, from a file or a DataFrame to instances. Data flows one way:

1. `formats` reads a file into a `Sheet`: a DataFrame of its cells, indexed by line.
2. `columns` parses the sheets' cells into one typed DataFrame, the *rows*.
3. `timeline`, `gaps`, `cautions` and `assembly` check those rows, and make a `Table` of instances.
4. An `Encoding`, fitted on training rows, turns any part of that table into `Instances`.

`reading` runs the steps for a training table, and `new_rows` for the tables that come after it.
A step appends its warnings to the `notes` that it is given.
"""
