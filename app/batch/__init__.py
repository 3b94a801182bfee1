"""The analyze command: many files in, tables and pictures out."""
