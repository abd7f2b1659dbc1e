"""Databases behind one SQL path, and the keys that seal what goes into them."""
