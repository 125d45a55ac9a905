"""The pure core: spec, status, rules and plans. No I/O, clock or log."""
