"""Importing memvouch's own exports, whose lines are copied with all that they say and not remembered afresh."""
