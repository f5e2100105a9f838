"""What users import and type: the REST client and the command line."""
