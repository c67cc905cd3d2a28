"""Graphs and factorisations built from a log's pairs."""
