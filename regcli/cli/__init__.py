"""Flags in, messages out: the only package that knows click."""
