"""Loaded before Django, so that no test can touch a real site's data folder."""

import atexit
import os
import shutil
import tempfile

os.environ["JOBFERRY_DATA"] = tempfile.mkdtemp(prefix="jobferry-tests-")
atexit.register(shutil.rmtree, os.environ["JOBFERRY_DATA"], ignore_errors=True)
