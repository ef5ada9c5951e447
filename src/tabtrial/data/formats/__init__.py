"""One module for each kind of file, and the finding of a table among a sheet's or a text's rows."""
