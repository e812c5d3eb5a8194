"""A run as text, JSON, a picture and a web page."""
