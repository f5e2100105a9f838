"""`pbs`: PBS Pro and OpenPBS (the flavour "pro"), and Torque."""

from providers.kinds.pbs.dialect import Pbs, PbsSettings

__all__ = ["Pbs", "PbsSettings"]
