_target_: classifier.Classifier

net:
  _target_: classifier.Net
  width: 256
  input_dropout: 0.0
  dropout: 0.1

optimizer:
  _target_: torch.optim.Adam
  _partial_: true
  lr: 0.02
