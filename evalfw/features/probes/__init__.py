"""Finds a judge's biases."""
