# The sampler of hydra/sweeper/sampler, steered by the winner rule.
name: search
rates: interval(0.0,0.9)
# null: 16. With sweep=search, one more for each worker past the second, up to 30, and fewer once
# the answer has settled.
n_points: null
