"""What all tests share: builders, stand-ins for EC2, and the in-process world."""
