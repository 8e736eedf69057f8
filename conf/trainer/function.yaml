# Your own training function. Name its file with --allow. Its parameters are the other keys here.
_target_: ???
