"""Tidy: remove what only served for a while. It never touches tasks or their files."""

import shutil
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from scheduler.cycle.lease import Lease
from scheduler.models import IdempotencyKey, Job, Lane, State, Task

EVERY_SECONDS = 600.0
KEYS_LAST = timedelta(days=7)
OTHERS_JOBS_LAST = timedelta(days=90)
DRAFTS_LAST_SECONDS = 86400


def tidy(lease: Lease) -> float:
    now = timezone.now()
    with lease.writing():
        Lane.objects.exclude(
            Exists(Task.objects.filter(state=State.QUEUED, lane=OuterRef("pk")))
        ).delete()
        IdempotencyKey.objects.filter(created_at__lt=now - KEYS_LAST).delete()
        stale = Q(closed_at__lt=now - OTHERS_JOBS_LAST) | Q(resource=None)
        Job.objects.filter(stale, ours=False).delete()
        Session.objects.filter(expire_date__lt=now).delete()
    for draft in Path(settings.FILE_UPLOAD_TEMP_DIR).iterdir():  # left by a crash in mid-copy
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > DRAFTS_LAST_SECONDS:
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
    return EVERY_SECONDS
