# Your own nn.Module. Name its file with --allow. Its parameters are the other keys here.
_target_: ???
