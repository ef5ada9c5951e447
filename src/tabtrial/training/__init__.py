"""From a table to a tested model: the split, the search, the predictor and its test. Nothing here is tracked."""
