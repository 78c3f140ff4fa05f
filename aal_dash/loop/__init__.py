"""Scores, policies, metrics and the step that joins them. Nothing here touches a file."""
