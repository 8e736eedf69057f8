"""Every data set is decoded once into cached arrays. `sources.prepare` is the way in.

Nothing here imports torch, unless a source needs it.
"""
