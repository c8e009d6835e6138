"""The Box-Jenkins workup of one series."""
