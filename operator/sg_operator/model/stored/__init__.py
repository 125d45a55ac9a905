"""Objects as the API server stores them, with their status."""
