"""A user's own table, from a file or a DataFrame to instances.

Data flows one way. `formats` turns a file into a `Sheet`, which is a DataFrame that knows its
lines. `columns` types its cells, `reading` arranges them into a `Table` of instances, and an
`Encoding` fitted on training rows turns any part of that table into `Instances`. `new_rows` reads
later tables for the same encoding.
"""
