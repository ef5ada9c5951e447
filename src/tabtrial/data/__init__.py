"""Reading tables, understanding their columns, and checking them for leaks."""
