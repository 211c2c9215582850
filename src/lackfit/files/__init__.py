"""Tables to and from the files that people have. pandas and pyarrow load at the first read or write."""

from lackfit.files.destinations import check_destination, replacing, write_table
from lackfit.files.reading import Table, read_table

__all__ = ["Table", "check_destination", "read_table", "replacing", "write_table"]
