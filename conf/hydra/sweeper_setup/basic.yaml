# Added when a stock sweeper is chosen, which would not tell us where it wrote.
hydra:
  callbacks:
    stock_sweep:
      _target_: dropsweep.cli.task.StockSweep
