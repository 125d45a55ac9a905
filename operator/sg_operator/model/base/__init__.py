"""Keys, names, settings and problems, which every other module shares."""
