"""Experiments on overfitting and regularisation."""

__version__ = "0.1.0"
