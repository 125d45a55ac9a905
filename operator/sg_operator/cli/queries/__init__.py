"""Read the snapshot that `reach` and `audit` judge."""
