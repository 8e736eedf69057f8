# The smallest gap among the trials at or above the floor.
name: gap
