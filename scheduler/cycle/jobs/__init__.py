"""Our jobs on a batch system: the part of a drive pass that only a cluster has."""
