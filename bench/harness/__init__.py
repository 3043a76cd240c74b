"""What a suite uses to describe its workloads."""

from .model import AtLeast, AtMost, Ceiling, Workload, ours, peer, reference
from .programs import conda_program, node_program, own_program, peer_program, python_program

__all__ = [
    "AtLeast",
    "AtMost",
    "Ceiling",
    "Workload",
    "conda_program",
    "node_program",
    "ours",
    "own_program",
    "peer",
    "peer_program",
    "python_program",
    "reference",
]
