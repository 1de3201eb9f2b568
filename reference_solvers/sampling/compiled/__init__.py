"""The fast path of the sampling methods: their steps on a linear model, as compiled loops.

A launch moves any number of runs through many visits. Each run has a row of every state array.
"""
