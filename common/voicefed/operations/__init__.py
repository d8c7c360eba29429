"""What the coordinator, a site and the dashboard share as services."""
