"""What the API server accepts, refuses and stores."""
