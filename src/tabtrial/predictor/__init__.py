"""All that a served model needs. Imports are relative, because each MLflow model carries a copy."""
