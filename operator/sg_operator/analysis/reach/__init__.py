"""Whether security groups let one end reach another."""
