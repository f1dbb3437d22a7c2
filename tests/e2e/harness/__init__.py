"""Starts, scripts and stops the programs that the whole-program tests drive."""
