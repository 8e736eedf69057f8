# Added when a stock sweeper is chosen, which would not tell us where it wrote.
hydra:
  callbacks:
    remember_folder:
      _target_: dropsweep.jobs.task.RememberFolder
