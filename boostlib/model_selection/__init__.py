"""Holding rows out, so that a model is never judged on a copy of what it trained on."""
