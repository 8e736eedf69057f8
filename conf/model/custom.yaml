# Your own nn.Module. Name its file with --allow.
_target_: ???
dropout1: 0.2
dropout2: 0.5
