"""The built-in networks and their layers."""

from dropsweep.models.cnn import CNN
from dropsweep.models.dropout import Dropout, dropout_layer
from dropsweep.models.mlp import MLP, ScratchMLP

__all__ = ["CNN", "MLP", "Dropout", "ScratchMLP", "dropout_layer"]
