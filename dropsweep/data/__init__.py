"""Every data set is decoded once into cached arrays. Imports torch only where a source needs it."""
