"""One file for each group of models. State changes and wake-ups live here too."""

from scheduler.models import changes  # noqa: F401  (connects its signals)
from scheduler.models.accounts import IdempotencyKey, Token, User
from scheduler.models.attempts import Allocation, Attempt, Outcome, Phase
from scheduler.models.events import Event
from scheduler.models.files import File, TaskInput
from scheduler.models.jobs import Job, JobState
from scheduler.models.limits import LaunchRule, PackLimit
from scheduler.models.measurements import Estimation, Fit, Sample, TimeMeasurement
from scheduler.models.names import Name
from scheduler.models.nodes import Downtime, Node
from scheduler.models.packages import Definition, Installation, Package, Seed
from scheduler.models.passes import Pass
from scheduler.models.resources import Credential, Resource
from scheduler.models.shares import FairShare, Reckoning, Usage
from scheduler.models.steps import Link, Standing, Step
from scheduler.models.tasks import Lane, Priority, State, Task, Workflow

__all__ = [
    "Allocation",
    "Attempt",
    "Credential",
    "Definition",
    "Downtime",
    "Estimation",
    "Event",
    "FairShare",
    "File",
    "Fit",
    "IdempotencyKey",
    "Installation",
    "Job",
    "JobState",
    "Lane",
    "LaunchRule",
    "Link",
    "Name",
    "Node",
    "Outcome",
    "PackLimit",
    "Package",
    "Pass",
    "Phase",
    "Priority",
    "Reckoning",
    "Resource",
    "Sample",
    "Seed",
    "Standing",
    "State",
    "Step",
    "Task",
    "TaskInput",
    "TimeMeasurement",
    "Token",
    "Usage",
    "User",
    "Workflow",
]
