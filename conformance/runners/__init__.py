"""Processes that run whole cases side by side, and the plain data in which they tell how each ended."""
