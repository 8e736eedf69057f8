# @package _global_
model:
  net:
    width: 64
