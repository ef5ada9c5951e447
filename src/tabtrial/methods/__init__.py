"""GBWOEM and ECAPRAF: their algorithms, and their scikit-learn estimators."""
