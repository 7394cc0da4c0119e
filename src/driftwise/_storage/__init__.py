"""Model files and the live journal."""
