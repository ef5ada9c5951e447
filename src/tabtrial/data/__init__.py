"""Reading tables, interpreting their columns, and checking them for leaks."""
