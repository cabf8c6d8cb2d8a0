"""Joins features to the engine: one module for each thing that can be done."""
