"""Several rule sets on two foreign groups and on the group of the SecurityGroup "db"."""
