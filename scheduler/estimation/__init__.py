"""Predicts run times, memory and delays from past runs. Fitted models are a cache."""
