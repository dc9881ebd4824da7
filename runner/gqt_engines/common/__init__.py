"""What engines of any kind share: the rows of a fixture, and processes."""
