# The sampler of hydra/sweeper/sampler, steered by the winner rule.
name: search
rates: interval(0.0,0.9)
n_points: 16
