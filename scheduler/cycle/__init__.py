"""The django-q broker and its passes."""
