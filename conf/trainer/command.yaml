# @package _global_
# The command that follows `--`. Each of its placeholders, such as {lr}, is a further key here.
trainer:
  _command_: ${oc.env:DROPSWEEP_COMMAND,""}
  seed_key: seed # the app's key, or the placeholder, that takes the seed
  direction: minimize # or maximize: a lone number is a score
  # Labels. Each result is then the number after the last such text that the command prints.
  test_loss: null
  train_eval_loss: null
  holdout_loss: null
  test_score: null
  train_score: null
  holdout_score: null

seed: 1 # many programs take 0 to mean no seed
