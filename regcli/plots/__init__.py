"""Figures drawn from tables: the only package that knows matplotlib."""
