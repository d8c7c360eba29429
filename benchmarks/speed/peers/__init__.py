"""What runs inside the peers' own processes."""
