"""A guest's only way out: its network namespace, the allow-list and the proxy."""
