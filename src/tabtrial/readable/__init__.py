"""Fitting the models that a person can read: an equation, a score of points, and curves.

| File | Job |
|---|---|
| `problem` | the rows, and which of their columns a printed model may use |
| `losses` | what differs between the tasks |
| `rounding` | round knots and cuts that describe no one subject |
| `shapes` | the ways in which a column may enter, each with its priors |
| `newton` | the penalised fit, with bounds on signs |
| `evidence` | choosing among the shapes and priors by marginal likelihood |
| `smooth`, `points` | the three forms |
| `sample_size` | Riley's criteria |
"""
