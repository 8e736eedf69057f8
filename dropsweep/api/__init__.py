"""What Python programs call: running a sweep, and using a finished one."""
