"""A user's own table, from the file to instances.

Data flows one way: `formats` turns a file into a `Sheet` of cells, `columns` types them, `reading`
arranges them into a `Table` of instances, and an `Encoding` fitted on training rows turns any
selection of that table into `Instances`. `new_rows` reads later files for the same encoding.
"""
