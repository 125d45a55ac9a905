"""The benchmark behind docs/design/performance.md: `make bench`."""
