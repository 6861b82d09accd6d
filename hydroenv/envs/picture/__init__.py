"""Frames of a flow: what can be shown, the options that choose it, and the painting."""
