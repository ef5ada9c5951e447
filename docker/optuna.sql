-- MLflow and Optuna each keep a table of schema versions under one name, so they need a database each.
CREATE DATABASE optuna;
