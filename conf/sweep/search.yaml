# The sampler of hydra/sweeper/sampler, steered by the winner rule.
name: search
rates: interval(0.0,0.9)
n_points: null # 16, and with sweep=search one more for each worker past the second, up to 30
