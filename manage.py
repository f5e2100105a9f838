#!/usr/bin/env python
"""Django's command line. Run it with .venv/bin/python, which `make install` builds."""

import os
import sys

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "scheduler.config.settings")
    from django.core.management import execute_from_command_line

    execute_from_command_line(sys.argv)
