# The smallest gap among the trials at or above the accuracy floor.
name: gap
