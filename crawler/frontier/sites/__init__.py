"""The sites that a worker holds, and when each may be asked."""
