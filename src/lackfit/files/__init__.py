"""Tables to and from the files that people have. pandas and pyarrow load at the first read or write."""

from lackfit.files.reading import Table, read_table
from lackfit.files.targets import check_target, replacing, write_table

__all__ = ["Table", "check_target", "read_table", "replacing", "write_table"]
