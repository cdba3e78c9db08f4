"""Declaring, reading and checking settings."""
