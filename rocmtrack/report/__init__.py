"""Runs and comparisons for people: terminal, JSON, Markdown, HTML and plots."""
