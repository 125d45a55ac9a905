"""The demo, and the programs that generate files of this repository."""
