# Your own nn.Module. Name its file with --allow. Its parameters are the other keys here.
_target_: ???
# Only for a target that takes them.
dropout1: 0.2
dropout2: 0.5
