"""Loaded before Django, so that no test can touch a real site's data folder."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile

os.environ["JOBFERRY_DATA"] = tempfile.mkdtemp(prefix="jobferry-tests-")
atexit.register(shutil.rmtree, os.environ["JOBFERRY_DATA"], ignore_errors=True)


class Pytest:
    """Lets `manage.py test` run the suite."""

    def __init__(self, **_):
        pass

    def run_tests(self, labels):
        return subprocess.call([sys.executable, "-m", "pytest", *labels])
