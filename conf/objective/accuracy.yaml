# The highest test score.
name: accuracy
direction: maximize
