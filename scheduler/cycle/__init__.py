"""The django-q broker and its passes: plan, drive, transfer, fetch and tidy."""
