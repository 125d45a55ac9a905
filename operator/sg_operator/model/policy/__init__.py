"""What classes and IAM allow."""
