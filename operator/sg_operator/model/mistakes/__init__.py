"""Warnings about objects that are valid, and probably not what their authors meant."""
