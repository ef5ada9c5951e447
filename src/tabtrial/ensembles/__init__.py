"""Ensemble methods. A new one is a file here with a `METHOD`, and its module below."""

from tabtrial.ensembles import blend, gbwoem, stacking, voting

METHODS = {module.METHOD.name: module.METHOD for module in (blend, gbwoem, voting, stacking)}
