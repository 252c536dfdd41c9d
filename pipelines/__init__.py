"""What runs when: the definitions, the jobs and the command line."""
