"""Stored runs: their schema, their folder, and the gaps that follow from them."""
