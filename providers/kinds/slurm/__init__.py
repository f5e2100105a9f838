"""Slurm, from version 17 on, with or without accounting."""

from providers.kinds.slurm.dialect import Slurm

__all__ = ["Slurm"]
