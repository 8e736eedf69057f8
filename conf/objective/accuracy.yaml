# The highest test accuracy.
name: accuracy
direction: maximize
