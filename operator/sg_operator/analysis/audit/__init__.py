"""What is risky, unused or needless in security groups."""
