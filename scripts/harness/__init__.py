"""Starts clusters and runs the test suites. Standard library only."""
