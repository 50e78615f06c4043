"""Plain tables: finding their columns, and reading their times and rows."""
