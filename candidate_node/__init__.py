"""The candidate node: serves the studies that its steward approved, and opens no port."""
