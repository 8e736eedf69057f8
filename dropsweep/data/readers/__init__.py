"""From bytes to columns, arrays and pixels.

The same readers serve training data and new examples.
"""
