"""Ensemble methods."""

from tabtrial.ensembles import blend, gbwoem, stacking, voting

METHODS = {module.METHOD.name: module.METHOD for module in (blend, gbwoem, voting, stacking)}
