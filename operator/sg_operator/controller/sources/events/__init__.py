"""CloudTrail's records of EC2 calls, as hints of where to look. None is believed."""
