"""Judging evidence and designs: the engine, the gates, and one folder for each subject."""
