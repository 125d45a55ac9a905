"""The forms in which results are printed."""
