"""The regression gate's verdict on measurements of two commits, and its report."""
