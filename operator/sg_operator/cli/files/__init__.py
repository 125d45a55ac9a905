"""Reading and checking the user's manifests."""
